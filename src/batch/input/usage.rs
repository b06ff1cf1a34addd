//! Finds how a template uses each variable, from minijinja's serialized syntax tree.

use std::collections::HashSet;

use minijinja::{machinery, syntax::SyntaxConfig};
use serde_json::Value;

#[derive(Default)]
pub struct VariableUsage {
    /// Added, multiplied, ordered or compared with a number, with no conversion.
    pub arithmetic: HashSet<String>,
    /// Part of a condition.
    pub tested: HashSet<String>,
    /// Part of the left operand of `or`, or passed to `default`.
    pub defaulted: HashSet<String>,
    /// Passed to `float` or `int`.
    pub converted: HashSet<String>,
}

impl VariableUsage {
    pub fn analyze_template(source: &str) -> Self {
        let tree = machinery::parse(source, "", SyntaxConfig::default()).ok();
        let mut usage = Self::default();
        visit_nodes(&serde_json::to_value(tree).unwrap_or_default(), &mut |kind, fields| {
            usage.add_node(kind, fields);
        });
        usage
    }

    fn add_node(&mut self, kind: &str, fields: &Value) {
        let detail = fields["name"].as_str().or(fields["op"].as_str()).unwrap_or_default();
        let (names, operand) = match (kind, detail) {
            ("IfCond", _) => (&mut self.tested, "expr"),
            ("IfExpr", _) => (&mut self.tested, "test_expr"),
            ("Filter", "float" | "int") => (&mut self.converted, "expr"),
            ("Filter", "default" | "d") => (&mut self.defaulted, "expr"),
            ("BinOp", "ScOr") => (&mut self.defaulted, "left"),
            ("BinOp", _) => return self.add_operation(detail, &fields["left"], &fields["right"]),
            ("Compare", _) => {
                let mut left = &fields["expr"];
                for operation in fields["ops"].as_array().into_iter().flatten() {
                    let operator = operation["op"].as_str().unwrap_or_default();
                    self.add_operation(operator, left, &operation["expr"]);
                    left = &operation["expr"];
                }
                return;
            }
            _ => return,
        };
        visit_nodes(&fields[operand], &mut |kind, fields| {
            names.extend(fields["id"].as_str().filter(|_| kind == "Var").map(String::from));
        });
    }

    fn add_operation(&mut self, operator: &str, left: &Value, right: &Value) {
        for (operand, other) in [(left, right), (right, left)] {
            let Some(name) = get_variable_name(operand) else { continue };
            let other_fields = &other["inner"][0];
            let is_other_number = other_fields["value"].is_number()
                || other["expr"] == "UnaryOp" && other_fields["op"] == "Neg"
                || other["expr"] == "Filter"
                    && matches!(other_fields["name"].as_str(), Some("float" | "int"));
            let is_arithmetic = match operator {
                "Eq" | "Ne" => is_other_number,
                "Add" | "Mul" | "Lt" | "Lte" | "Gt" | "Gte" => {
                    is_other_number || get_variable_name(other).is_some()
                }
                other => matches!(other, "Sub" | "Div" | "FloorDiv" | "Pow"),
            };
            if is_arithmetic {
                self.arithmetic.insert(name.into());
            }
        }
    }
}

fn get_variable_name(node: &Value) -> Option<&str> {
    node["inner"][0]["id"].as_str().filter(|_| node["expr"] == "Var")
}

/// Calls `visit` with the kind and the fields of each statement and expression.
fn visit_nodes(node: &Value, visit: &mut dyn FnMut(&str, &Value)) {
    if let Some(kind) = node["expr"].as_str().or(node["stmt"].as_str()) {
        visit(kind, &node["inner"][0]);
    }
    let fields = node.as_object().into_iter().flat_map(serde_json::Map::values);
    for child in fields.chain(node.as_array().into_iter().flatten()) {
        visit_nodes(child, visit);
    }
}
