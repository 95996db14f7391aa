"""The layout of a project directory."""

from pathlib import Path

from mmspl.fileio.directories import PROJECT_CACHE_NAME

PROJECT_FORMAT = 'mmspl project 1'


class ProjectPaths:
    """The files and directories of a project.

    The user's annotations are in ``classes``, ``points`` and ``reviewed``, and their earlier
    versions in ``backups``. Features, models and caches can be regenerated.

    Args:
        root: The project directory.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.classes = root / 'classes.csv'
        self.points = root / 'clicks.csv'
        self.reviewed = root / 'reviewed.csv'
        self.renames = root / 'renames.json'
        self.fingerprints = root / 'videos.json'
        self.backups = root / 'backups'
        self.settings = root / 'settings.json'
        self.features = root / 'features'
        self.training = root / 'training'  # The last runs, each with its annotations and config.
        self.model = root / 'model.pth'
        self.detections = root / 'detections.json'
        self.staged_model = root / '.staged_model.pth'
        self.staged_detections = root / '.staged_detections.json'
        # Hidden, so that no command mistakes its content for more videos or annotations.
        self.cache = root / PROJECT_CACHE_NAME
        self.playable_copies = self.cache / 'playable'
        self.worker_log = self.cache / 'background.log'
        self.address = self.cache / 'address.json'
        self.lock = self.cache / 'lock'

    def is_project(self) -> bool:
        """Return whether the directory has a project's settings file."""
        return self.settings.is_file() and PROJECT_FORMAT.encode() in self.settings.read_bytes()

    def has_conflicting_files(self) -> bool:
        """Return whether creating a project here would overwrite unrelated files."""
        outputs = [self.settings, self.features, self.training, self.model, self.detections]
        outputs += [self.renames, self.fingerprints]
        return not self.is_project() and any(path.exists() for path in outputs)
