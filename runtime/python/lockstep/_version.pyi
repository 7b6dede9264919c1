# The wheel's build writes this module.
__version__: str
has_cuda: bool
