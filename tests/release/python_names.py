"""What Python callers keep: every module and public name, and in the stable rooms every call."""

import ast
import inspect
import re
from enum import Enum
from importlib import import_module
from inspect import Parameter
from pathlib import Path

import perpetuum

STABLE = ("commands", "harness", "rehearsal", "errors")
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_OPEN_ENDED = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def modules():
    """Each module, with the public names that it defines."""
    package, found = Path(perpetuum.__file__).parent, {}
    for path in package.rglob("*.py"):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        if path.stem != "__main__":
            found[name] = {each for each in _defined(ast.parse(path.read_bytes()).body) if each[0] != "_"}
    return found


def _defined(statements):
    for node in statements:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            assigned = {each for target in targets for each in ast.walk(target)}
            yield from (name.id for name in names if name in assigned)


def signatures():
    """For a function or class its parameters, as `(a,b=,*,c)`. For a class also `.field` and `.method(a)`."""
    found = {}
    for module, names in modules().items():
        if module.partition(".")[2].partition(".")[0] in STABLE:
            for name in names:
                value = getattr(import_module(module), name)
                if (inspect.isclass(value) or inspect.isroutine(inspect.unwrap(value))) and _is_ours(value):
                    offers = _offers(value).items()
                    found[f"{module} {name}"] = {member + _text(each) for member, each in offers}
    return found


def _is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("perpetuum.")


def _offers(value):
    """Signatures by member, with "" for the call itself. None for a member that is only read."""
    found = {}
    if not isinstance(value, type(Enum)):
        try:
            found[""] = inspect.signature(value)
        except ValueError:  # An exception with the built-in constructor.
            found[""] = _parse("(*args)")
    for owner in filter(_is_ours, reversed(getattr(value, "__mro__", ()))):
        names = [*vars(owner), *inspect.get_annotations(owner), *getattr(owner, "__members__", ())]
        names += _set_in_constructor(owner)
        for name in names:
            if name[0] != "_" or name in ("__call__", "__enter__", "__exit__", "__iter__", "__add__"):
                found[f".{name}"] = _method(value, name)
    return found


def _set_in_constructor(owner):
    constructor = vars(owner).get("__init__")
    if not _is_ours(constructor) or not constructor.__code__.co_filename.endswith(".py"):
        return []
    tree = ast.parse(f"if True:\n{inspect.getsource(constructor)}")
    stores = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return [n.attr for n in stores if isinstance(n.ctx, ast.Store) and ast.unparse(n.value) == "self"]


def _method(owner, name):
    member = inspect.getattr_static(owner, name, None)
    if isinstance(member, classmethod | staticmethod):
        return inspect.signature(getattr(owner, name))
    return inspect.signature(member.__get__(object())) if inspect.isfunction(member) else None


def _text(signature):
    if signature is None:
        return ""
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in signature.parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=").replace(" ", "")


def _parse(text):
    return inspect.signature(eval(f"lambda {text[1:-1].replace('=', '=...')}: None"))


def missing_names(then):
    for module, names in then.items():
        try:
            found = import_module(module)
        except ImportError as error:
            yield f"{module}: does not import ({error})"
        else:
            yield from (f"{module}: lacks {name}" for name in sorted(names) if not hasattr(found, name))


def broken_calls(then):
    for subject, facts in then.items():
        module, name = subject.split()
        try:
            offers = _offers(getattr(import_module(module), name))
        except (ImportError, AttributeError):
            continue  # missing_names says so
        for fact in sorted(facts):
            member, old = re.fullmatch(r"([^(]*)(.*)", fact).groups()
            if member not in offers:
                yield f"{subject}: lacks {fact}"
            elif not keeps_calls(old, new := _text(offers[member])):
                yield f"{subject}: {fact} is now {member}{new}"


def keeps_calls(old, new):
    """Whether every call that bound to the old parameters binds to the new, with the same meaning."""
    if not old or not new:
        return old == new
    before, after = (list(_parse(text).parameters.values()) for text in (old, new))
    if any(each.kind in _OPEN_ENDED and each.kind not in {p.kind for p in after} for each in before):
        return False
    places, new_places = ([p for p in each if p.kind in _POSITIONAL] for each in (before, after))
    if any(
        a.name != b.name and a.kind != a.POSITIONAL_ONLY for a, b in zip(places, new_places, strict=False)
    ):
        return False
    if len(new_places) > len(places) and any(each.kind == each.VAR_POSITIONAL for each in before):
        return False
    for count in range(len(places) + 1):
        named = [
            each for each in before[count:] if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        ]
        for keywords in (named, [each for each in named if each.default is each.empty]):
            call = [None] * count, dict.fromkeys(each.name for each in keywords)
            if _binds(old, *call) and not _binds(new, *call):
                return False
    return True


def _binds(text, arguments, keywords):
    try:
        _parse(text).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True
