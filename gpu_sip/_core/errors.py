"""The library's own exception."""


class ArgumentError(ValueError):
    """An argument has a wrong value. Nothing has been written.

    Attributes:
        argument: The name of the parameter at fault.
    """

    __module__ = "gpu_sip"

    def __init__(self, argument: str, message: str) -> None:
        super().__init__(argument, message)  # both, so that it survives pickling
        self.argument = argument

    def __str__(self) -> str:
        return str(self.args[1])
