"""ONNX Runtime's exceptions. What is raised is one of these, and one of tenrun's too."""

from tenrun import errors

__all__ = [
    "DeviceReset",
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoadCanceled",
    "ModelLoaded",
    "ModelRequiresCompilation",
    "NoModel",
    "NoSuchFile",
    "NotFound",
    "NotImplemented",
    "RuntimeException",
]


class Fail(errors.Error): ...


class RuntimeException(errors.Error): ...


class InvalidArgument(errors.InvalidError): ...


class InvalidGraph(errors.InvalidError): ...


class InvalidProtobuf(errors.InvalidError): ...


class NoSuchFile(errors.FileError): ...


class NotImplemented(errors.UnsupportedError): ...


class ModelLoadCanceled(errors.CancelledError): ...


class DeviceReset(errors.Error): ...


class EPFail(errors.Error): ...


class EngineError(errors.Error): ...


class ModelLoaded(errors.Error): ...


class ModelRequiresCompilation(errors.Error): ...


class NoModel(errors.Error): ...


class NotFound(errors.Error): ...


# ONNX Runtime's choice among several classes depends on which of its layers meets the fault. Each of
# these is all of the candidates, so that a handler for any of them catches it.
class InvalidModel(InvalidGraph, InvalidProtobuf, InvalidArgument, Fail): ...


class InvalidRun(InvalidArgument, RuntimeException, Fail): ...


class UnsupportedModel(NotImplemented, Fail): ...


class OutOfMemory(errors.LimitError, RuntimeException, Fail): ...


class Terminated(errors.CancelledError, Fail): ...


class InternalFault(errors.InternalError, RuntimeException, Fail): ...


Translation = dict[type[errors.Error], type[errors.Error]]

RUNNING: Translation = {
    errors.InvalidError: InvalidRun,
    errors.UnsupportedError: UnsupportedModel,
    errors.FileError: NoSuchFile,
    errors.LimitError: OutOfMemory,
    errors.CancelledError: Terminated,
    errors.InternalError: InternalFault,
}
LOADING: Translation = {
    **RUNNING,
    errors.InvalidError: InvalidModel,
    errors.CancelledError: ModelLoadCanceled,
}


def translate(error: errors.Error, classes: Translation) -> errors.Error:
    notes = getattr(error, "__notes__", ())
    return classes.get(type(error), Fail)(", ".join([str(error), *notes]))


def refusal(what: str) -> NotImplemented:
    return NotImplemented(f"tenrun does not support {what}")
