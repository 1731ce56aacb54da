"""The array functions in other libraries: PyTorch's operators, and a backend for scipy.fft."""
