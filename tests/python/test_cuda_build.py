"""The other CUDA tests need the stand-in driver, which is built whenever the CUDA back end is."""

from stand_in import IS_BUILT, ON_CUDA, on_stand_in, tiny


def test_only_a_build_without_cuda_lacks_the_stand_in(lope):
    (error,) = on_stand_in(lope, *tiny("run"), *ON_CUDA, driver=False, status=2).errors
    assert ("built without CUDA" in error) != IS_BUILT
    assert ("with nvcc" in error) != IS_BUILT
