"""A numba pipeline that mends what differs from Python's meaning.

Where compiled code cannot give Python's answer it raises, and the call is repeated in Python.
"""

import operator
from collections import namedtuple
from functools import cache
from types import ModuleType
from typing import Any

import numba
from numba import types
from numba.core import analysis, cgutils, compiler, ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import TypingError
from numba.core.imputils import impl_ret_borrowed
from numba.core.typed_passes import PreLowerStripPhis
from numba.core.untyped_passes import InlineClosureLikes, MakeFunctionToJitFunction
from numba.extending import intrinsic, is_jitted, register_jitable
from numpy import ufunc

from .numba_arrays import Array, conjugate, dot, matmul, matrix_transpose, raise_if
from .numba_frame import Stored

METHODS = {"conj": conjugate, "conjugate": conjugate, "dot": dot}


@cache
def list_type(length: int) -> Any:
    """A list that a function is given becomes this tuple, which it cannot change."""
    return namedtuple("GivenList", [f"item{i}" for i in range(length)])


def field_name(attribute: str) -> str:
    """Objects become named tuples, whose fields cannot start with an underscore."""
    return f"private{attribute}" if attribute[0] == "_" and attribute[-2:] != "__" else attribute


def _is_given_list(kind: Any) -> bool:
    return isinstance(kind, types.BaseNamedTuple) and kind.instance_class is list_type(len(kind))


@intrinsic
def _given_or(_typing: Any, given: Any, default: Any) -> Any:
    """A captured default is `...` in the function's signature."""
    which = int(given == types.ellipsis)
    kind = (given, default)[which]

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return impl_ret_borrowed(context, builder, kind, values[which])

    return kind(given, default), emit


@intrinsic
def _require_bound(_typing: Any, bound: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        raise_if(context, builder, builder.not_(values[0]), UnboundLocalError, "it has no value")
        return context.get_dummy_value()

    return types.none(types.boolean), emit


@intrinsic
def _unshared(_typing: Any, x: Any) -> Any:
    """In `A += A.T` numba would read what it has just written."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return Array(context, builder, x, values[0]).copy(layout=x.layout.replace("A", "C")).value

    return x(x), emit


@intrinsic
def _check_product(_typing: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        overflows = builder.extract_value(builder.smul_with_overflow(*values), 1)
        raise_if(context, builder, overflows, OverflowError, "the product needs over 64 bits")
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), emit


@intrinsic
def _check_divisor(_typing: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        raise_if(
            context, builder, cgutils.is_null(builder, values[1]), ZeroDivisionError, "by zero"
        )
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), emit


@register_jitable
def _check_power(a: int, b: int) -> None:
    if b < 0 or float(abs(a)) ** b > 2.0**62:  # numba makes 10 ** -1 zero
        raise OverflowError("the power is not a 64-bit integer")


@register_jitable
def _check_shift(a: int, b: int) -> None:
    if b < 0 or float(abs(a)) * 2.0**b > 2.0**62:
        raise OverflowError("the shifted value is not a 64-bit integer")


@register_jitable
def _check_mask(array: Any, mask: Any) -> None:
    if array.shape[0] != len(mask):
        raise IndexError("the mask has another length than the array")


INTEGER_CHECKS = {
    operator.mul: _check_product,
    operator.pow: _check_power,
    pow: _check_power,
    operator.lshift: _check_shift,
    operator.floordiv: _check_divisor,
    operator.mod: _check_divisor,
}


class _Rewriter:
    """Rewrites a function statement by statement. Those that `add` makes go before the present."""

    def __init__(self, state: Any) -> None:
        self.state, self.function = state, state.func_ir

    def run(self) -> bool:
        for block in self.function.blocks.values():
            self.block = block
            self.body: list[Any] = []
            for statement in self.block.body:
                self.loc = statement.loc
                self.rewrite(statement)
            self.block.body = self.body
        self.function._definitions = ir_utils.build_definitions(self.function.blocks)
        return True

    def rewrite(self, statement: Any) -> None:
        raise NotImplementedError

    def add(self, value: Any) -> Any:
        variable = ir.Var(self.block.scope, ir_utils.mk_unique_var("$mended"), self.loc)
        self.body.append(ir.Assign(value, variable, self.loc))
        return variable

    def call(self, function: Any, *arguments: Any) -> Any:
        return ir.Expr.call(
            self.add(ir.Global("mend", function, self.loc)), arguments, (), self.loc
        )

    def definition(self, variable: Any) -> Any:
        return ir_utils.guard(ir_utils.get_definition, self.function, variable)

    def known(self, value: Any) -> Any:
        """The object that an expression such as `module.name` stands for, or None."""
        if isinstance(value, (ir.Global, ir.FreeVar)):
            return value.value
        if _is(value, "getattr"):
            owner = self.known(self.definition(value.value))
            return getattr(owner, value.attr, None) if isinstance(owner, ModuleType) else None
        return None


def _is(value: Any, *operations: str) -> bool:
    return isinstance(value, ir.Expr) and value.op in operations


class _Operations(_Rewriter):
    def rewrite(self, statement: Any) -> None:
        if isinstance(statement, ir.Assign):
            statement = ir.Assign(self.replaced(statement.value), statement.target, self.loc)
        self.body.append(statement)
        defaults = getattr(self.state.func_id.func, "stored_defaults", {})
        argument = getattr(statement, "value", None)
        if isinstance(argument, ir.Arg) and argument.name in defaults:
            default = self.add(self.call(defaults[argument.name].load))
            chosen = self.call(_given_or, statement.target, default)
            self.body.append(ir.Assign(chosen, statement.target, self.loc))

    def replaced(self, value: Any) -> Any:
        if isinstance(stored := self.known(value), Stored):
            return self.call(stored.load)
        if _is(value, "binop") and value.fn is operator.matmul:
            return self.call(matmul, value.lhs, value.rhs)
        if _is(value, "getattr") and value.attr == "mT":
            return self.call(matrix_transpose, value.value)
        if _is(value, "getattr") and value.attr[0] == "_" and self.known(value) is None:
            return ir.Expr.getattr(value.value, field_name(value.attr), self.loc)
        if self.is_method(value):
            return ir.Const(None, self.loc)
        if _is(value, "call") and self.is_method(method := self.definition(value.func)):
            if value.kws or value.vararg:
                raise TypingError(f"it calls .{method.attr} with keywords")
            return self.call(METHODS[method.attr], method.value, *value.args)
        return value

    def is_method(self, value: Any) -> bool:
        return _is(value, "getattr") and value.attr in METHODS and self.known(value) is None


class _UnboundVariables(_Rewriter):
    """Numba reads zero from a variable that no branch has set."""

    def run(self) -> bool:
        blocks = self.function.blocks
        uses = analysis.compute_use_defs(blocks)
        graph = analysis.compute_cfg_from_blocks(blocks)
        live, changed = {label: set(names) for label, names in uses.usemap.items()}, True
        while changed:  # find the names that may be read before they are set
            changed = False
            for label, names in live.items():
                later = set().union(*(live[x] for x, _ in graph.successors(label)))
                if new := later - uses.defmap[label] - names:
                    names |= new
                    changed = True
        first = blocks[min(blocks)]
        self.flags = {
            name: first.scope.redefine(f"{name}_is_bound", first.loc)
            for name in sorted(live[min(blocks)])
            if "$" not in name
        }
        super().run()
        for flag in self.flags.values():
            first.body.insert(0, ir.Assign(ir.Const(False, first.loc), flag, first.loc))
        self.function._definitions = ir_utils.build_definitions(blocks)
        return True

    def rewrite(self, statement: Any) -> None:
        assigns = isinstance(statement, ir.Assign)
        source = statement.value if assigns else statement
        used = source.list_vars() if isinstance(source, ir.Inst) else [source]
        for variable in used:
            if isinstance(variable, ir.Var) and variable.name in self.flags:
                self.add(self.call(_require_bound, self.flags[variable.name]))
        self.body.append(statement)
        if assigns and statement.target.name in self.flags:
            flag = self.flags[statement.target.name]
            self.body.append(ir.Assign(ir.Const(True, self.loc), flag, self.loc))


class _InnerFunctions(_Rewriter):
    """Numba would compile a lambda that is passed on with its own pipeline."""

    def rewrite(self, statement: Any) -> None:
        value: Any = getattr(statement, "value", None)
        is_function = isinstance(value, ir.Global) and is_jitted(value.value)
        if is_function and not value.value.targetoptions.get("boundscheck"):
            statement.value = ir.Global(value.name, jit(value.value.py_func), self.loc)
        self.body.append(statement)


class _TypedOperations(_Rewriter):
    def typed_call(self, function: Any, *arguments: Any) -> Any:
        typing, kinds = self.state.typingctx, self.state.typemap
        call = self.call(function, *arguments)
        kinds[call.func.name] = typing.resolve_value_type(function)
        given = [types.unliteral(kinds[x.name]) for x in arguments]
        signature = typing.resolve_function_type(kinds[call.func.name], tuple(given), {})
        self.state.calltypes[call] = signature
        result = self.add(call)
        kinds[result.name] = signature.return_type
        return result

    def rewrite(self, statement: Any) -> None:
        value: Any = getattr(statement, "value", None)
        source = value if _is(value, "getitem") else statement
        if _is(source, "getitem") or isinstance(source, ir.SetItem):
            self.check_index(source.value if source is value else source.target, source.index)
        elif _is(value, "binop", "inplace_binop"):
            function = value.fn if value.op == "binop" else value.immutable_fn
            self.mend(value, function, value.lhs, value.rhs)
        elif _is(value, "call") and self.known(self.definition(value.func)) is pow:
            self.mend(value, pow, *value.args[:2])
        elif _is(value, "call") and isinstance(g := self.known(self.definition(value.func)), ufunc):
            inputs, out = value.args[: g.nin], value.args[g.nin :]
            value.args = [*(self.unshared(x) if out else x for x in inputs), *out]
        self.body.append(statement)

    def check_index(self, array: Any, index: Any) -> None:
        kind = self.state.typemap[index.name]
        if isinstance(kind, types.Array) and kind.dtype == types.boolean:
            self.typed_call(_check_mask, array, index)
        if _is_given_list(kind):
            raise TypingError("it indexes with a list; use an array")  # y[[0, 1]] is not y[0, 1]

    def mend(self, expression: Any, function: Any, *operands: Any) -> None:
        kinds = [self.state.typemap[x.name] for x in operands]
        if all(isinstance(x, types.Integer) for x in kinds) and function in INTEGER_CHECKS:
            self.typed_call(INTEGER_CHECKS[function], *operands)
        entries = [getattr(x, "dtype", x) for x in kinds]
        if all(isinstance(x, types.Boolean) for x in entries) and function is operator.add:
            raise TypingError("it adds booleans, on which NumPy and Python disagree")
        if expression.op == "inplace_binop" and _is_given_list(kinds[0]):
            raise TypingError("it changes a list that it was given")
        if expression.op == "inplace_binop" and isinstance(kinds[0], types.Array):
            expression.rhs = self.unshared(expression.rhs)

    def unshared(self, operand: Any) -> Any:
        kind = self.state.typemap[operand.name]
        may_be_target = isinstance(kind, types.Array) and kind.mutable
        return self.typed_call(_unshared, operand) if may_be_target else operand


def _compiler_pass(*rewriters: type[_Rewriter]) -> Any:
    @register_pass(mutates_CFG=False, analysis_only=False)
    class Mend(FunctionPass):
        _name = f"liegroup_ode{rewriters[0].__name__.lower()}"

        def __init__(self) -> None:
            super().__init__()

        def run_pass(self, state: Any) -> bool:
            for rewriter in rewriters:
                rewriter(state).run()
            state.typingctx.refresh()  # to learn of the intrinsics that were made on the way
            state.targetctx.refresh()
            return True

    return Mend


_PASSES = {
    InlineClosureLikes: _compiler_pass(_Operations, _UnboundVariables),
    MakeFunctionToJitFunction: _compiler_pass(_InnerFunctions),
    PreLowerStripPhis: _compiler_pass(_TypedOperations),
}


class PythonSemantics(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        for before, mending in _PASSES.items():
            pipeline.add_pass_after(mending, before)
        pipeline.finalize()
        return [pipeline]


jit = numba.njit(
    error_model="numpy",
    boundscheck=True,
    pipeline_class=PythonSemantics,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)
