import threading

import pytest

from distboost.boosting.protocols import partition
from distboost.executors.thread_pool import ThreadPool


def test_slices_cover_everything_in_proportion():
    assert partition(100, [1, 3]) == [slice(0, 25), slice(25, 100)]
    assert partition(70, [1, 1, 1], 32) == [slice(0, 32), slice(32, 32), slice(32, 70)]


def test_work_is_shared_an_error_comes_back_and_no_thread_is_left():
    before, pool, together = threading.active_count(), ThreadPool(3), threading.Barrier(3, timeout=30)
    assert pool.map(lambda item: (together.wait(), item * 2)[1], range(6)) == [0, 2, 4, 6, 8, 10]
    with pytest.raises(ZeroDivisionError):
        pool.map(lambda item: 1 / (item - 4), range(9))
    assert pool.map(str, []) == []
    pool.close()
    assert threading.active_count() == before
