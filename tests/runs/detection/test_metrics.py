import threading

import numpy as np
from exports import photo_of

from distboost.runs.detection import metrics


def test_large_photos_get_fewer_threads_and_few_are_read_ahead(monkeypatch):
    photos = [photo_of(pixels=np.full((10, 10), n, np.uint8)) for n in range(40)]
    monkeypatch.setattr(metrics, "PIXELS_AT_ONCE", 250)
    threads, begun, together = set(), [], threading.Barrier(2)

    def find(pixels):
        threads.add(threading.get_ident())
        begun.append(int(pixels[0, 0]))
        together.wait(30)
        return int(pixels[0, 0])

    for place, found in enumerate(metrics.find_all(find, photos, 255, 16)):
        assert found == place and max(begun) < place + 4
    assert len(threads) == 2 and len(begun) == 40
