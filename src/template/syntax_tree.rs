//! A template's expressions, from minijinja's serialised syntax tree.

use std::ops::Range;

use minijinja::{machinery, syntax::SyntaxConfig};
use serde_json::Value;

pub struct Expression<'a> {
    /// The variant of `minijinja::machinery::ast::Expr`.
    pub kind: &'a str,
    pub fields: &'a Value,
    pub span: Range<usize>,
}

impl<'a> Expression<'a> {
    pub fn from_node(node: &'a Value) -> Option<Self> {
        let get_offset = |key: &str| node["inner"][1][key].as_u64()?.try_into().ok();
        Some(Self {
            kind: node.get("expr")?.as_str()?,
            fields: &node["inner"][0],
            span: get_offset("start_offset")?..get_offset("end_offset")?,
        })
    }
}

/// Visits every expression, parents first. Source with a syntax error has none.
pub fn visit_expressions(source: &str, visit: &mut impl FnMut(Expression)) {
    if let Ok(tree) = machinery::parse(source, "", SyntaxConfig::default()) {
        visit_node(&serde_json::to_value(tree).unwrap_or_default(), visit);
    }
}

fn visit_node(node: &Value, visit: &mut impl FnMut(Expression)) {
    if let Some(expression) = Expression::from_node(node) {
        visit(expression);
    }
    let fields = node.as_object().into_iter().flat_map(serde_json::Map::values);
    for child in fields.chain(node.as_array().into_iter().flatten()) {
        visit_node(child, visit);
    }
}
