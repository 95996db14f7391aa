import shutil

import numpy as np

from mmspl.apis import inference_localizer, init_localizer
from mmspl.apis.predict import predict


def test_predict_on_directory_matches_single_files_and_reports_the_rest(
    toy_run, tmp_path, monkeypatch
):
    model = init_localizer(*toy_run, options={'model.precision': 'fp32'})
    directory = shutil.copytree(toy_run[0].with_name('test'), tmp_path / 'new')
    for filename in ('more.csv', 'clip.mp4', '.DS_Store'):
        (directory / filename).write_text('1,2')
    np.save(directory / 'test_00b.npy', np.full((9, 8), np.nan))
    monkeypatch.setattr('mmspl.apis.predict.MAX_BATCH_SNIPPETS', 250)
    progress_calls = []

    results, (error,) = predict(
        model, [directory], min_score=0, progress=lambda *counts: progress_calls.append(counts)
    )
    (note,) = results.notes
    assert '2 files' in note and "'clip.mp4', 'more.csv'" in note
    assert error.code == 'non_finite_features' and 'test_00b.npy' in error.location
    assert progress_calls == [(read_count, 4) for read_count in range(5)]
    assert results.videos == ['test_00', 'test_01', 'test_02']
    for name, rows in results.iter_video_rows():
        expected = inference_localizer(model, directory / f'{name}.npy', min_score=0).pred_instances
        np.testing.assert_allclose(results.scores[rows], expected.scores, atol=1e-4)
