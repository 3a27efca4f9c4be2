"""PySide6 behind the rules of PythonQt, the binding that Slicer uses.

Whatever the application would refuse, or get wrong in silence, raises here.
"""

import enum
import functools
import inspect
import types

from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets

# Qt members that product code may use. Each is in both Qt 5.15 and Qt 6 and is wrapped by
# PythonQt, as Slicer's own scripted modules show; check both before adding one.
# Properties and signals are not listed: Qt's meta-object knows them.
METHODS = {
    "QObject": "children",
    "QWidget": "layout",
    "QLayout": "addWidget indexOf removeWidget setContentsMargins",
    "QVBoxLayout": "addStretch insertWidget",
    "QFormLayout": "addRow",
    "QAbstractButton": "click",
    "QComboBox": "addItem clear itemText",
    "QTableWidget": "horizontalHeader item setHorizontalHeaderLabels setItem verticalHeader",
    "QTableWidgetItem": "flags setFlags setText text",
    "QHeaderView": "setSectionResizeMode",
    "QTimer": "setSingleShot start stop",
    "QProcess": "errorString readAllStandardError readAllStandardOutput start waitForFinished waitForStarted",
    "QByteArray": "data",
    "QDesktopServices": "openUrl",
    "QUrl": "fromLocalFile",
    "QFile": "exists open",
    "QUiLoader": "load",
    "QSettings": "contains value",
    "QIcon": "",
    "QLabel": "",
    "Qt": "",
}
QT6_ONLY = {"accessibleIdentifier", "labelDrawingMode", "screen"}
PROPERTY_TYPES = {"bool": bool, "int": int, "double": (int, float), "QString": str}
PROPERTY_TYPES["QStringList"] = (list, tuple)


def find_class(name):
    for module in (QtCore, QtGui, QtWidgets, QtUiTools):
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(name)


def wrap(value):
    """What PythonQt would hand to Python for this Qt value."""
    if isinstance(value, enum.Enum):
        return _Enumerator(value)
    if isinstance(value, list):
        return tuple(map(wrap, value))
    if any(base.__module__.startswith("PySide6") for base in type(value).__mro__):
        return Proxy(value)
    return value


def unwrap(value):
    """The PySide6 object behind a proxy; tests use it to act as the user's mouse and keys."""
    return value._target if isinstance(value, (Proxy, _Enumerator)) else value


class _Enumerator(int):
    """PythonQt's enumerators are plain integers."""

    def __new__(cls, target):
        self = super().__new__(cls, target.value)
        self._target = target
        return self

    def __or__(self, other):
        return _Enumerator(self._target | unwrap(other))


def _call(function, *args, **keywords):
    if keywords:
        raise TypeError(f"PythonQt takes no keyword arguments: {sorted(keywords)}")
    return wrap(function(*map(unwrap, args)))


def _is_callable_from_python(cls, name):
    for base in cls.__mro__:
        if name in METHODS.get(base.__name__, "").split():
            return True
        if base.__module__.startswith("Testing.host.") and name in vars(base):
            return not name.startswith("_")
    return False


def _meta_property(target, name):
    if isinstance(target, QtCore.QObject) and name not in QT6_ONLY:
        index = target.metaObject().indexOfProperty("objectName" if name == "name" else name)
        if index >= 0:
            return target.metaObject().property(index)
    return None


def _argument_count(slot):
    """PythonQt fills every parameter that it can, those with defaults too. Other callables get all arguments."""
    code = getattr(slot, "__code__", None)
    return None if code is None or code.co_flags & inspect.CO_VARARGS else code.co_argcount - inspect.ismethod(slot)


class Proxy:
    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def __eq__(self, other):
        return self._target is unwrap(other)

    def __hash__(self):
        return id(self._target)

    def __getattr__(self, name):
        target = self._target
        if meta := _meta_property(target, name):
            return wrap(target.property(meta.name()))
        if _is_callable_from_python(type(target), name):
            return functools.partial(_call, getattr(target, name))
        raise AttributeError(f"PythonQt has no {type(target).__name__}.{name}, or it is not listed")

    def __setattr__(self, name, value):
        meta = _meta_property(self._target, name)
        if meta is None or not meta.isWritable():
            raise AttributeError(f"{type(self._target).__name__} has no writable property {name}")
        if not isinstance(value, PROPERTY_TYPES.get(meta.typeName(), object)):
            raise TypeError(f"{name} is a {meta.typeName()}, not a {type(value).__name__}")
        if not self._target.setProperty(meta.name(), list(value) if isinstance(value, tuple) else unwrap(value)):
            raise TypeError(f"{name} cannot be {value!r}")

    def className(self):
        return type(self._target).__name__

    def connect(self, signature, slot):
        target, count = self._target, _argument_count(slot)

        def relay(*args):
            slot(*[wrap(arg) for arg in args[:count]])

        if signature in getattr(target, "_signals", ()):
            target._slots(signature).append(relay)
            return True
        if target.metaObject().indexOfSignal(signature) < 0:
            raise ValueError(f"{self.className()} has no signal {signature}")
        name, _, arguments = signature.rstrip(")").partition("(")
        sent = len(arguments.split(",")) if arguments else 0
        names = ", ".join(f"a{index}" for index in range(sent))
        # PySide6 picks the overload by the slot's number of parameters.
        getattr(target, name).connect(eval(f"lambda {names}: relay({names})", {"relay": relay}))
        return True


class ClassProxy:
    """A Qt class: its constructor, static methods and unscoped enumerators."""

    def __init__(self, cls):
        self._cls = cls

    def __call__(self, *args, **keywords):
        return _call(self._cls, *args, **keywords)

    def __getattr__(self, name):
        member = getattr(self._cls, name)
        if isinstance(member, type):
            raise AttributeError(f"Qt 5's PythonQt has no scoped enum {name}")
        if isinstance(member, (enum.Enum, int)):
            return wrap(member)
        if _is_callable_from_python(self._cls, name):
            return functools.partial(_call, member)
        raise AttributeError(f"PythonQt has no {self._cls.__name__}.{name}, or it is not listed")


def make_module(name, classes):
    module = types.ModuleType(name)
    for cls in classes:
        setattr(module, cls.__name__, ClassProxy(cls))
    return module
