"""Every public call, as a function of where its data lies. tests/backends/test_gpu_calls.py runs them on the GPU."""
