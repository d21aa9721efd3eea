"""empty_checks.py FILE...: names each check that would pass if there were nothing to check.

A loop that asserts, `all(...)` and `not any(...)` must run over a literal, a constant, a range, or
what `harness.some` gives. A skip must come from needs.py, which says how to get what is lacking."""
import ast
import sys
from collections.abc import Iterator
from pathlib import Path

NEVER_EMPTY = {"some", "range", "count"}
AS_LONG_AS_ITS_ARGUMENTS = {"zip", "enumerate", "sorted"}


def called(node: ast.AST) -> str:
    """The last name in what a call calls."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", "") or getattr(function, "attr", "")


def has_items(node: ast.AST) -> bool:
    if isinstance(node, (ast.Tuple, ast.List)):
        return any(not isinstance(item, ast.Starred) for item in node.elts)
    if isinstance(node, (ast.GeneratorExp, ast.ListComp)):
        return all(has_items(loop.iter) and not loop.ifs for loop in node.generators)
    if isinstance(node, ast.Call):
        if called(node) == "map":
            return has_items(node.args[1])
        if called(node) in AS_LONG_AS_ITS_ARGUMENTS:
            return all(map(has_items, node.args))
        return called(node) in NEVER_EMPTY
    if isinstance(node, ast.Name):
        return node.id.isupper()
    return isinstance(node, ast.Constant) and bool(node.value)


def asserts(loop: ast.For) -> bool:
    return any(isinstance(node, ast.Assert) or called(node).startswith(("assert_", "check"))
               for statement in loop.body for node in ast.walk(statement))


def checked(node: ast.AST) -> ast.AST | None:
    """What the node checks each item of, if it does."""
    if isinstance(node, ast.For) and asserts(node):
        return node.iter
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        node = node.operand
        return node.args[0] if isinstance(node, ast.Call) and called(node) == "any" else None
    return node.args[0] if isinstance(node, ast.Call) and called(node) == "all" else None


def complaints(path: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_text())):
        items = checked(node)
        if items and not has_items(items):
            yield f"{path}:{items.lineno}: passes if `{ast.unparse(items)}` is empty; use some()"
        if isinstance(node, ast.Attribute) and path.name != "needs.py" and ast.unparse(node) in (
                "pytest.skip", "pytest.importorskip", "pytest.mark.skip", "pytest.mark.skipif"):
            yield f"{path}:{node.lineno}: skips by itself; use needs.py"


if __name__ == "__main__":
    sys.exit("\n".join(line for name in sys.argv[1:] for line in complaints(Path(name))) or 0)
