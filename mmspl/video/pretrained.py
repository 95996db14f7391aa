"""Strict loading of pretrained weights into a backbone."""

import hashlib
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pooch
import torch
from torch import Tensor, nn

from mmspl.errors import InputError
from mmspl.upstream import load_weights
from mmspl.video.encoder import suppress_backbone_logging

RESNET18_WEIGHTS = 'hf://timm/resnet18.a1_in1k/model.safetensors'
_SHA256_BY_SOURCE = {
    RESNET18_WEIGHTS: '80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612'
}
_HUB_PREFIX = 'hf://'
# The backbone's key prefix in a fine-tuned localizer, and in a recognizer.
_BACKBONE_PREFIXES = ('backbone.encoder.backbone.', 'backbone.')


def is_remote(source: str) -> bool:
    """Return whether a source of weights is a URL and not a local path."""
    return source.startswith(('http://', 'https://', _HUB_PREFIX))


def load_backbone_weights(backbone: nn.Module, source: str) -> None:
    """Load all of a backbone's parameters and batch norm statistics.

    Args:
        backbone: An MMAction2 backbone.
        source: A path, a URL or ``hf://OWNER/MODEL/FILE``. It may contain a localizer, a
            recognizer, a bare backbone, or an image ResNet with torchvision's or timm's key names,
            which MMAction2 inflates for a 3D ResNet.

    Raises:
        InputError: If a tensor is not loaded, or the weights are for a deeper network.
    """
    path = _download_from_hub(source) if source.startswith(_HUB_PREFIX) else source
    state_dict = _extract_backbone_state(load_weights(path), source)
    tensors = _get_learned_tensors(backbone)
    # MMAction2's loaders only log missing keys, so NaN marks the tensors that are not loaded.
    for tensor in tensors.values():
        tensor.fill_(math.nan)
    if 'bn1.weight' in state_dict and 'conv1.bn.weight' in tensors:
        _load_image_resnet(backbone, path)
    else:
        for name in tensors.keys() & state_dict.keys():
            if tensors[name].shape == state_dict[name].shape:
                tensors[name].copy_(state_dict[name])

    prefix = f'The weights do not match this {type(backbone).__name__}'
    if missing_names := [name for name, tensor in tensors.items() if not tensor.isfinite().all()]:
        raise InputError(
            f'{prefix}: {len(missing_names)} of its {len(tensors)} tensors, such as '
            f'{missing_names[0]}, are missing, have another shape or are not finite.',
            code='missing_backbone_weights',
            location=source,
        )
    if extra_names := _find_extra_block_keys(backbone, state_dict):
        raise InputError(
            f'{prefix}: they are for a deeper network, which has {extra_names[0]}.',
            code='unexpected_backbone_weights',
            location=source,
        )


def compute_weights_digest(backbone: nn.Module) -> str:
    """Return the SHA-256 of a backbone's parameters and batch norm statistics."""
    digest = hashlib.sha256()
    for _, tensor in sorted(_get_learned_tensors(backbone).items()):
        digest.update(tensor.cpu().contiguous().numpy().data)
    return digest.hexdigest()


def _get_learned_tensors(backbone: nn.Module) -> dict[str, Tensor]:
    """Return the parameters and batch norm statistics by name.

    Other buffers, such as positional encodings, are computed, and some checkpoints omit them.
    """
    parameters = {name: parameter.detach() for name, parameter in backbone.named_parameters()}
    statistics = {name: buffer for name, buffer in backbone.named_buffers() if '.running_' in name}
    return parameters | statistics


def _find_extra_block_keys(backbone: nn.Module, state_dict: Mapping[str, Tensor]) -> list[str]:
    """Return the keys of blocks, such as ``layer1.2``, that the backbone's stages do not have."""
    blocks = {_parse_block_name(key) for key in backbone.state_dict()}
    stages = {block[0] for block in blocks if block[-1].isdigit()}
    extra_keys = []
    for key in state_dict:
        block = _parse_block_name(key)
        if block[0] in stages and block not in blocks:
            extra_keys.append(key)
    return extra_keys


def _parse_block_name(key: str) -> tuple[str, ...]:
    return tuple(key.split('.')[:2])


def _extract_backbone_state(checkpoint: object, source: str) -> dict[str, Tensor]:
    """Return the backbone's tensors in a checkpoint, with their key prefixes removed."""
    if isinstance(checkpoint, Mapping):
        checkpoint = checkpoint.get('state_dict', checkpoint)
    if not isinstance(checkpoint, Mapping):
        raise InputError(
            'The file contains no state dict.', code='invalid_checkpoint', location=source
        )
    state_dict = {
        str(key).removeprefix('module.'): tensor
        for key, tensor in checkpoint.items()
        if isinstance(tensor, Tensor)
    }
    for prefix in _BACKBONE_PREFIXES:
        if keys := [key for key in state_dict if key.startswith(prefix)]:
            return {key.removeprefix(prefix): state_dict[key] for key in keys}
    return state_dict


def _load_image_resnet(backbone: nn.Module, path: str) -> None:
    """Load torchvision-style weights through MMAction2's key conversion and inflation."""
    vars(backbone).update(pretrained=path, pretrained2d=True, torchvision_pretrain=True)
    # These errors indicate another depth, and the caller reports the missing tensors.
    with suppress_backbone_logging(), torch.no_grad(), suppress(KeyError, RuntimeError):
        backbone.init_weights()  # type: ignore[operator]
    vars(backbone).update(pretrained=None)


def _download_from_hub(source: str) -> str:
    """Return the local path of a Hugging Face Hub file, downloading it if it is not cached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        owner, model, filename = source.removeprefix(_HUB_PREFIX).split('/', 2)
        repository = f'{owner}/{model}'
        cached_path = try_to_load_from_cache(repository, filename)
        if isinstance(cached_path, str):
            if _is_valid_download(Path(cached_path), source):
                return cached_path
            _evict_from_hub_cache(Path(cached_path))
        path = hf_hub_download(repository, filename)
        if not _is_valid_download(Path(path), source):
            _evict_from_hub_cache(Path(path))
            raise OSError('SHA-256 mismatch')
    except Exception as error:  # The hub's errors and its HTTP client's have no common base class.
        raise InputError(
            f'Download failed ({error}). Download the file manually and pass its path. '
            '(`backbone=motion` needs no download.)',
            code='download_failed',
            location=source,
        ) from error
    return path


def _is_valid_download(path: Path, source: str) -> bool:
    expected_digest = _SHA256_BY_SOURCE.get(source)
    if not path.is_file():
        return False
    return expected_digest is None or pooch.file_hash(str(path)) == expected_digest


def _evict_from_hub_cache(path: Path) -> None:
    """Delete a cached file, which is a symbolic link, and its target."""
    path.resolve().unlink(missing_ok=True)
    path.unlink(missing_ok=True)
