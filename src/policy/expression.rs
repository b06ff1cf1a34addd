//! A compiled expression: every name is resolved, and only what can be evaluated can be held.

use std::cmp::Ordering;

use regex::Regex;
use rust_decimal::Decimal;
use serde_json::Value;

#[derive(Debug)]
pub(super) struct Expression {
    pub source: String,
    pub root: Node,
    /// The names of its inputs, in the order in which `evaluate` takes them.
    pub variables: &'static [&'static str],
    /// Every variable, field and element that it names, each after its parent.
    pub paths: Vec<Path>,
    /// Each string literal that `==`, `!=` or `in` compares with a path.
    pub compared_literals: Vec<(Path, String)>,
}

impl Expression {
    /// For a person: `order_id` rather than `args.order_id`.
    pub fn label(&self) -> &str {
        let Some(last) = self.paths.last() else { return "group" };
        let is_single_path = self
            .paths
            .iter()
            .all(|path| path.variable == last.variable && last.steps.starts_with(&path.steps));
        match last.steps.last() {
            Some(Step::Field(name)) if is_single_path => name,
            None if is_single_path => last.variable,
            _ => "group",
        }
    }

    pub fn reads_variable(&self, variable: &str) -> bool {
        self.list_paths(variable).next().is_some()
    }

    /// The steps of each path that starts at `variable`.
    pub fn list_paths<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a [Step]> {
        self.paths.iter().filter(move |path| path.variable == variable).map(|path| &path.steps[..])
    }

    /// The names of the top-level fields of `variable` that it reads.
    pub fn list_fields<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a str> {
        self.list_paths(variable).filter_map(|steps| match steps {
            [Step::Field(name)] => Some(name.as_str()),
            _ => None,
        })
    }
}

/// A variable, or a value nested in one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Path {
    pub variable: &'static str,
    pub steps: Vec<Step>,
}

impl Path {
    pub fn append_step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Field(String),
    /// Any item of a list.
    Item,
}

#[derive(Debug)]
pub(super) enum Node {
    Literal(Value),
    /// An index into `Expression::variables`, continued by the variable of each enclosing loop.
    Variable(usize),
    Field(Box<Node>, String),
    Has(Box<Node>, String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
    Not(Box<Node>),
    Or(Box<[Node; 2]>),
    /// A condition and its two branches.
    If(Box<[Node; 3]>),
    IsNull(Box<Node>),
    Matches(Box<Node>, Regex),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<[Node; 2]>),
    /// Over a list or an object's keys, with a body that sees one more variable.
    Loop(Loop, Box<[Node; 2]>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Unary {
    Negate,
    Abs,
    Size,
    Sum,
    Int,
    Double,
    String,
    Lower,
    Upper,
    Trim,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Binary {
    Equals,
    Order(fn(Ordering) -> bool),
    Add,
    Reckon(fn(Decimal, Decimal) -> Option<Decimal>),
    In,
    Index,
    Text(fn(&str, &str) -> bool),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Loop {
    Exists,
    ExistsOne,
    /// The body gives a list for each item, and these are joined: both `map` and `filter`.
    Collect,
}
