//! From CEL source to an `Expression`.

use std::cmp::Ordering;

use cel::{
    IdedExpr,
    common::ast::{
        CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, MapExpr, operators as op,
    },
    parser::PrattParser,
};
use regex::Regex;
use rust_decimal::Decimal;
use serde_json::Value;

use super::{
    expression::{Binary, Expression, Loop, Node, Path, Step, Unary},
    pattern::translate_re2,
};
use crate::config::did_you_mean;

const MAX_BYTES: usize = 4096;
const MAX_NESTING: u16 = 32;
const MAX_DEPTH: usize = 64;

const UNARY: [(&str, Unary); 10] = [
    (op::NEGATE, Unary::Negate),
    ("abs", Unary::Abs),
    ("size", Unary::Size),
    ("sum", Unary::Sum),
    ("int", Unary::Int),
    ("double", Unary::Double),
    ("string", Unary::String),
    ("lowerAscii", Unary::Lower),
    ("upperAscii", Unary::Upper),
    ("trim", Unary::Trim),
];

const BINARY: [(&str, Binary); 14] = [
    (op::LESS, Binary::Order(Ordering::is_lt)),
    (op::LESS_EQUALS, Binary::Order(Ordering::is_le)),
    (op::GREATER, Binary::Order(Ordering::is_gt)),
    (op::GREATER_EQUALS, Binary::Order(Ordering::is_ge)),
    (op::ADD, Binary::Add),
    (op::SUBSTRACT, Binary::Reckon(Decimal::checked_sub)),
    (op::MULTIPLY, Binary::Reckon(Decimal::checked_mul)),
    (op::DIVIDE, Binary::Reckon(Decimal::checked_div)),
    (op::MODULO, Binary::Reckon(Decimal::checked_rem)),
    (op::IN, Binary::In),
    (op::INDEX, Binary::Index),
    ("contains", Binary::Text(|text, part| text.contains(part))),
    ("startsWith", Binary::Text(|text, part| text.starts_with(part))),
    ("endsWith", Binary::Text(|text, part| text.ends_with(part))),
];

/// Functions that have a form of their own, for hints.
const SPECIAL: [&str; 7] = ["matches", "has", "all", "exists", "exists_one", "map", "filter"];

#[derive(Debug)]
pub struct CompileError {
    pub message: String,
    pub hint: String,
}

fn make_error<T>(message: impl Into<String>, hint: impl Into<String>) -> Result<T, CompileError> {
    Err(CompileError { message: message.into(), hint: hint.into() })
}

fn too_deep<T>() -> Result<T, CompileError> {
    make_error("this expression is nested too deeply", "split it into several rules")
}

fn reject_unsupported<T>() -> Result<T, CompileError> {
    make_error(
        "rules cannot use this part of CEL",
        "use numbers, text, lists, and maps whose keys are written as text",
    )
}

pub(super) fn compile_expression(
    source: &str,
    variables: &'static [&'static str],
) -> Result<Expression, CompileError> {
    if source.len() > MAX_BYTES {
        return make_error(
            format!("this expression is longer than {MAX_BYTES} bytes"),
            "split it into several rules",
        );
    }
    // The parser's own limit does not count a chain of `a ? b : c ? d : …`.
    if source.matches('?').count() > MAX_DEPTH {
        return too_deep();
    }
    let tree = match PrattParser::new().max_recursion_depth(MAX_NESTING).parse(source) {
        Ok(tree) => tree,
        Err(errors) if errors.errors.iter().any(|error| error.msg.contains("recursion")) => {
            return too_deep();
        }
        Err(errors) => {
            let first = errors
                .errors
                .first()
                .map(|error| format!(" at character {}: {}", error.pos.1, error.msg));
            let hint = "write CEL, such as args.amount <= 20 && args.currency == 'USD'; `or` is \
                        ||, `not` is !";
            return make_error(
                format!("this expression cannot be read{}", first.unwrap_or_default()),
                hint,
            );
        }
    };
    let scope =
        variables.iter().map(|&variable| (variable, Some(Path { variable, steps: vec![] })));
    let mut compiler =
        Compiler { scope: scope.collect(), paths: vec![], compared_literals: vec![], depth: 0 };
    let root = compiler.compile_node(&tree)?;
    let Compiler { paths, compared_literals, .. } = compiler;
    Ok(Expression { source: source.trim().into(), root, variables, paths, compared_literals })
}

struct Compiler<'t> {
    /// Each variable, and the input that it refers to.
    scope: Vec<(&'t str, Option<Path>)>,
    paths: Vec<Path>,
    compared_literals: Vec<(Path, String)>,
    depth: usize,
}

impl<'t> Compiler<'t> {
    fn compile_node(&mut self, tree: &'t IdedExpr) -> Result<Node, CompileError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return too_deep();
        }
        let node = match &tree.expr {
            Expr::Literal(value) => compile_literal(value).map(Node::Literal),
            Expr::Ident(name) => self.compile_variable(name),
            Expr::Select(select) => self.compile_node(&select.operand).map(|object| {
                let node = if select.test { Node::Has } else { Node::Field };
                node(object.into(), select.field.clone())
            }),
            Expr::List(list) => list
                .elements
                .iter()
                .map(|item| self.compile_node(item))
                .collect::<Result<_, _>>()
                .map(Node::List),
            Expr::Map(map) => self.compile_map(map),
            Expr::Call(call) => self.compile_call(call),
            Expr::Comprehension(comprehension) => self.compile_comprehension(comprehension),
            Expr::Struct(_) | Expr::Unspecified => reject_unsupported(),
        }?;
        self.depth -= 1;
        self.note_path(&node);
        Ok(node)
    }

    fn compile_variable(&self, name: &str) -> Result<Node, CompileError> {
        if let Some(index) = self.scope.iter().rposition(|(known, _)| *known == name) {
            return Ok(Node::Variable(index));
        }
        let names: Vec<_> = self.scope.iter().map(|(known, _)| *known).collect();
        let hint = format!(
            "the variables are {}; for a field or for text, write {}.{name} or '{name}'",
            names.join(", "),
            names[0]
        );
        make_error(format!("`{name}` is not a variable"), hint)
    }

    fn compile_map(&mut self, map: &'t MapExpr) -> Result<Node, CompileError> {
        let entries = map.entries.iter().map(|entry| {
            let EntryExpr::MapEntry(entry) = &entry.expr else { return reject_unsupported() };
            let Node::Literal(Value::String(key)) = self.compile_node(&entry.key)? else {
                return reject_unsupported();
            };
            Ok((key, self.compile_node(&entry.value)?))
        });
        entries.collect::<Result<_, _>>().map(Node::Map)
    }

    /// `a.f(b)` and `f(a, b)` mean the same.
    fn compile_call(&mut self, call: &'t CallExpr) -> Result<Node, CompileError> {
        let name = call.func_name.as_str();
        let functions =
            UNARY.iter().map(|(name, _)| *name).chain(BINARY.iter().map(|(name, _)| *name));
        let functions = functions.chain(SPECIAL).filter(|name| is_word(name));
        if is_word(name) && !functions.clone().any(|known| known == name) {
            return make_error(
                format!("`{name}` is not a function"),
                did_you_mean(name, functions),
            );
        }
        let operands = call.target.as_deref().into_iter().chain(&call.args);
        let operands: Vec<_> =
            operands.map(|operand| self.compile_node(operand)).collect::<Result<_, _>>()?;
        if let (op::EQUALS | op::NOT_EQUALS | op::IN, [left, right]) = (name, &operands[..]) {
            self.record_comparison(left, right);
            self.record_comparison(right, left);
        }
        compile_function(name, operands)
    }

    fn record_comparison(&mut self, operand: &Node, other: &Node) {
        match (self.path_of(operand), other) {
            (Some(path), Node::Literal(Value::String(text))) => {
                self.compared_literals.push((path, text.clone()));
            }
            (Some(_), Node::List(items)) => {
                for item in items {
                    self.record_comparison(operand, item);
                }
            }
            _ => {}
        }
    }

    /// The parser expands each loop into a fold. This finds the loop again, so that no list is
    /// copied for each of its items.
    fn compile_comprehension(&mut self, fold: &'t ComprehensionExpr) -> Result<Node, CompileError> {
        let range = self.compile_node(&fold.iter_range)?;
        let item = self.path_of(&range).map(|path| path.append_step(Step::Item));
        self.scope.push((&fold.iter_var, item));
        let over = |kind, body| Node::Loop(kind, [range, body].into());
        let node = match (parts(&fold.loop_step), &fold.accu_init.expr) {
            ((op::LOGICAL_OR, [_, test]), _) => over(Loop::Exists, self.compile_node(test)?),
            ((op::LOGICAL_AND, [_, test]), _) => {
                not(over(Loop::Exists, not(self.compile_node(test)?)))
            }
            ((op::ADD, [_, items]), _) => over(Loop::Collect, self.compile_node(items)?),
            ((op::CONDITIONAL, [test, ..]), Expr::Literal(_)) => {
                over(Loop::ExistsOne, self.compile_node(test)?)
            }
            ((op::CONDITIONAL, [test, step, _]), _) => {
                let (op::ADD, [_, items]) = parts(step) else { return reject_unsupported() };
                over(
                    Loop::Collect,
                    Node::If(
                        [self.compile_node(test)?, self.compile_node(items)?, Node::List(vec![])]
                            .into(),
                    ),
                )
            }
            _ => return reject_unsupported(),
        };
        self.scope.pop();
        Ok(node)
    }

    fn note_path(&mut self, node: &Node) {
        let path = match node {
            Node::Binary(Binary::In, operands) => match &**operands {
                [Node::Literal(Value::String(name)), object @ Node::Variable(_)] => {
                    self.field_of(object, name)
                }
                _ => None,
            },
            _ => self.path_of(node),
        };
        self.paths.extend(path);
    }

    fn path_of(&self, node: &Node) -> Option<Path> {
        match node {
            Node::Variable(index) => self.scope[*index].1.clone(),
            Node::Field(object, name) | Node::Has(object, name) => self.field_of(object, name),
            Node::Binary(Binary::Index, operands) if matches!(operands[1], Node::Literal(_)) => {
                Some(self.path_of(&operands[0])?.append_step(Step::Item))
            }
            _ => None,
        }
    }

    fn field_of(&self, object: &Node, name: &str) -> Option<Path> {
        Some(self.path_of(object)?.append_step(Step::Field(name.into())))
    }
}

fn compile_function(name: &str, operands: Vec<Node>) -> Result<Node, CompileError> {
    let mut operands = operands.into_iter();
    let unary = UNARY.iter().find(|(known, _)| *known == name).map(|(_, unary)| *unary);
    // A fourth operand is looked for only so that too many are refused.
    let node = match (std::array::from_fn(|_| operands.next()), unary) {
        ([Some(a), None, None, None], Some(unary)) => Some(Node::Unary(unary, a.into())),
        ([Some(a), None, None, None], None) if name == op::LOGICAL_NOT => Some(not(a)),
        ([Some(a), Some(b), None, None], _) if name == "matches" => Some(compile_match(a, b)?),
        ([Some(a), Some(b), None, None], _) => binary(name, a, b),
        ([Some(a), Some(b), Some(c), None], _) if name == op::CONDITIONAL => {
            Some(Node::If([a, b, c].into()))
        }
        _ => None,
    };
    let hint = "examples: size(args.note), args.id.startsWith('A'), has(args.note), \
                args.items.all(i, i.qty < 5)";
    node.map_or_else(|| make_error(format!("`{name}` does not take these arguments"), hint), Ok)
}

fn binary(name: &str, a: Node, b: Node) -> Option<Node> {
    Some(match (name, a, b) {
        (op::LOGICAL_OR, a, b) => Node::Or([a, b].into()),
        (op::LOGICAL_AND, a, b) => not(Node::Or([not(a), not(b)].into())),
        (op::NOT_EQUALS, a, b) => not(binary(op::EQUALS, a, b)?),
        (op::EQUALS, Node::Literal(Value::Null), value)
        | (op::EQUALS, value, Node::Literal(Value::Null)) => Node::IsNull(value.into()),
        (op::EQUALS, a, b) => Node::Binary(Binary::Equals, [a, b].into()),
        (op::INDEX, object, Node::Literal(Value::String(name))) => Node::Field(object.into(), name),
        (_, a, b) => {
            Node::Binary(BINARY.iter().find(|(known, _)| *known == name)?.1, [a, b].into())
        }
    })
}

fn compile_match(text: Node, pattern: Node) -> Result<Node, CompileError> {
    let hint = r"write the pattern in place, as in args.id.matches('^ORD-[0-9]+$')";
    let Node::Literal(Value::String(pattern)) = pattern else {
        return make_error("the pattern of `matches` must be fixed text", hint);
    };
    match Regex::new(&translate_re2(&pattern)) {
        Ok(pattern) => Ok(Node::Matches(text.into(), pattern)),
        Err(error) => {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            make_error(format!("the pattern of `matches` is not valid: {cause}"), hint)
        }
    }
}

fn compile_literal(value: &LiteralValue) -> Result<Value, CompileError> {
    Ok(match value {
        LiteralValue::Null => Value::Null,
        LiteralValue::Boolean(flag) => (*flag.inner()).into(),
        LiteralValue::Int(number) => (*number.inner()).into(),
        LiteralValue::UInt(number) => (*number.inner()).into(),
        LiteralValue::Double(number) if number.is_finite() => (*number.inner()).into(),
        LiteralValue::String(text) => text.inner().into(),
        LiteralValue::Double(_) | LiteralValue::Bytes(_) => return reject_unsupported(),
    })
}

fn not(node: Node) -> Node {
    Node::Not(node.into())
}

fn parts(tree: &IdedExpr) -> (&str, &[IdedExpr]) {
    if let Expr::Call(call) = &tree.expr { (&call.func_name, &call.args) } else { ("", &[]) }
}

/// A function's name, as opposed to an operator's.
fn is_word(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.')
}
