//! Evaluating an expression, and recording which parts of its inputs it reads.

use std::{ops::Range, rc::Rc};

use rust_decimal::Decimal;
use serde_json::Value;

use super::{
    expression::{Binary, Expression, Loop, Node, Unary},
    functions::{apply_binary, apply_unary},
    input::{InputPath, Key, Observation, Read},
    value::{Doubt, Val, any},
};

/// Bounds nested loops over long lists.
const MAX_STEPS: usize = 1_000_000;

impl Expression {
    /// `inputs` are in the order of `self.variables`; `None` is a value that is not available.
    /// Appends each access to `reads`, also if the evaluation fails.
    pub fn evaluate_expression<'a>(
        &'a self,
        inputs: &[Option<&'a Value>],
        reads: &mut Vec<Read<'a>>,
    ) -> Result<Val<'a>, Doubt> {
        let (names, loop_variables) = (self.variables, vec![]);
        Evaluation { names, inputs, loop_variables, reads, step_count: 0 }.evaluate_node(&self.root)
    }
}

/// A part of an input stays a reference until its value is needed, so that `preview.status` neither
/// converts nor records the rest of `preview`.
#[derive(Clone)]
enum Operand<'a> {
    Input(InputPath<'a>, &'a Value),
    Computed(Val<'a>),
}

struct Evaluation<'a, 'e> {
    names: &'static [&'static str],
    inputs: &'e [Option<&'a Value>],
    loop_variables: Vec<Operand<'a>>,
    reads: &'e mut Vec<Read<'a>>,
    step_count: usize,
}

impl<'a> Evaluation<'a, '_> {
    fn evaluate_node(&mut self, node: &'a Node) -> Result<Val<'a>, Doubt> {
        let operand = self.resolve_node(node)?;
        self.load_operand(operand)
    }

    fn resolve_node(&mut self, node: &'a Node) -> Result<Operand<'a>, Doubt> {
        self.add_steps(1)?;
        Ok(Operand::Computed(match node {
            Node::Variable(index) => return self.get_variable(*index),
            Node::Field(object, name) => {
                let object = self.resolve_node(object)?;
                return self.select_field(object, name);
            }
            Node::Binary(Binary::Index, sides) => return self.select_element(sides),
            Node::Literal(json) => json.into(),
            Node::Has(object, name) => Val::Bool(self.test_field(object, name)?),
            Node::List(items) => Val::List(
                items.iter().map(|item| self.evaluate_node(item)).collect::<Result<_, _>>()?,
            ),
            Node::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| Ok((key.as_str(), self.evaluate_node(value)?)));
                Val::Map(Rc::new(entries.collect::<Result<_, Doubt>>()?))
            }
            Node::Not(operand) => Val::Bool(!self.evaluate_node(operand)?.truth()?),
            Node::Or(sides) => {
                Val::Bool(any(sides.iter().map(|side| self.evaluate_node(side)?.truth()))?)
            }
            Node::If(parts) => {
                let [test, then, otherwise] = &**parts;
                let branch = if self.evaluate_node(test)?.truth()? { then } else { otherwise };
                return self.resolve_node(branch);
            }
            Node::IsNull(operand) => Val::Bool(matches!(self.evaluate_node(operand)?, Val::Null)),
            Node::Matches(text, pattern) => {
                Val::Bool(pattern.is_match(self.evaluate_argument(text)?.0.text()?))
            }
            Node::Unary(Unary::Size, operand) => self.evaluate_size(operand)?,
            Node::Unary(function, operand) => {
                let (value, reads) = self.evaluate_argument(operand)?;
                if matches!(function, Unary::Abs) {
                    self.admit_negatives(reads);
                }
                apply_unary(*function, &value)?
            }
            Node::Binary(function, sides) => self.evaluate_binary(*function, sides)?,
            Node::Loop(kind, parts) => self.evaluate_loop(*kind, &parts[0], &parts[1])?,
        }))
    }

    fn get_variable(&mut self, index: usize) -> Result<Operand<'a>, Doubt> {
        let Some(name) = self.names.get(index) else {
            return Ok(self.loop_variables[index - self.names.len()].clone());
        };
        self.require_input(InputPath::new(name), self.inputs.get(index).copied().flatten())
    }

    fn select_field(&mut self, object: Operand<'a>, name: &'a str) -> Result<Operand<'a>, Doubt> {
        if let Operand::Input(path, Value::Object(fields)) = object {
            return self.require_input(path.append_key(Key::Field(name)), fields.get(name));
        }
        let field = self.load_operand(object)?.map()?.get(name).cloned();
        field.map(Operand::Computed).ok_or_else(|| format!("{name} is missing"))
    }

    fn select_element(&mut self, [container, key]: &'a [Node; 2]) -> Result<Operand<'a>, Doubt> {
        let (container, key) = (self.resolve_node(container)?, self.evaluate_argument(key)?.0);
        let element = match (&container, &key) {
            (Operand::Input(path, Value::Array(items)), Val::Number(index)) => {
                let index = usize::try_from(*index).ok().filter(|_| index.is_integer());
                index
                    .and_then(|index| Some((path.append_key(Key::Index(index)), items.get(index)?)))
            }
            (Operand::Input(path, Value::Object(fields)), Val::Text(name)) => fields
                .get_key_value(&**name)
                .map(|(name, value)| (path.append_key(Key::Field(name)), value)),
            _ => None,
        };
        match element {
            Some((path, value)) => Ok(Operand::Input(path, value)),
            None => apply_binary(Binary::Index, &self.load_operand(container)?, &key)
                .map(Operand::Computed),
        }
    }

    fn test_field(&mut self, object: &'a Node, name: &'a str) -> Result<bool, Doubt> {
        match self.resolve_node(object)? {
            Operand::Input(path, Value::Object(fields)) => {
                let is_present = fields.contains_key(name);
                self.record_read(
                    path.append_key(Key::Field(name)),
                    Observation::Presence(is_present),
                );
                Ok(is_present)
            }
            other => Ok(self.load_operand(other)?.map()?.contains_key(name)),
        }
    }

    fn evaluate_size(&mut self, operand: &'a Node) -> Result<Val<'a>, Doubt> {
        match self.resolve_node(operand)? {
            Operand::Input(path, Value::Array(items)) => {
                self.record_read(path, Observation::Size(items.len()));
                Ok(Val::Number(items.len().into()))
            }
            other => {
                let value = self.load_operand(other)?;
                self.add_steps(value.weight())?;
                apply_unary(Unary::Size, &value)
            }
        }
    }

    fn evaluate_binary(
        &mut self,
        function: Binary,
        sides: &'a [Node; 2],
    ) -> Result<Val<'a>, Doubt> {
        let (left, left_reads) = self.evaluate_argument(&sides[0])?;
        let (right, right_reads) = self.evaluate_argument(&sides[1])?;
        let result = apply_binary(function, &left, &right)?;
        let holds = matches!(result, Val::Bool(true));
        let (left, right) = ((&sides[0], &left), (&sides[1], &right));
        for (operand, bound, reads) in [(left, right, left_reads), (right, left, right_reads)] {
            if admits_negative(function, holds, operand, bound) {
                self.admit_negatives(reads);
            }
        }
        Ok(result)
    }

    fn evaluate_loop(
        &mut self,
        kind: Loop,
        range: &'a Node,
        body: &'a Node,
    ) -> Result<Val<'a>, Doubt> {
        let elements = self.list_elements(range)?;
        self.add_steps(elements.len())?;
        let mut results = elements.into_iter().map(|element| {
            self.loop_variables.push(element);
            let result = self.evaluate_node(body);
            self.loop_variables.pop();
            result
        });
        Ok(match kind {
            Loop::Exists => Val::Bool(any(results.map(|result| result?.truth()))?),
            Loop::ExistsOne => {
                let match_count = results.try_fold(0, |count, result| {
                    result?.truth().map(|is_match| count + usize::from(is_match))
                });
                Val::Bool(match_count? == 1)
            }
            Loop::Collect => {
                let mut items = vec![];
                for result in results {
                    items.extend_from_slice(result?.list()?);
                }
                Val::List(items.into())
            }
        })
    }

    /// The items of a list, or the keys of an object.
    fn list_elements(&mut self, range: &'a Node) -> Result<Vec<Operand<'a>>, Doubt> {
        let range = self.resolve_node(range)?;
        if let Operand::Input(path, Value::Array(items)) = range {
            self.record_read(path.clone(), Observation::Size(items.len()));
            let to_operand =
                |(index, item)| Operand::Input(path.append_key(Key::Index(index)), item);
            return Ok(items.iter().enumerate().map(to_operand).collect());
        }
        Ok(match self.load_operand(range)? {
            Val::Map(fields) => {
                fields.keys().map(|&key| Operand::Computed(Val::Text(key.into()))).collect()
            }
            other => other.list()?.iter().cloned().map(Operand::Computed).collect(),
        })
    }

    /// The argument of a function, and the range of `self.reads` that it was computed from.
    fn evaluate_argument(&mut self, node: &'a Node) -> Result<(Val<'a>, Range<usize>), Doubt> {
        let start = self.reads.len();
        let value = self.evaluate_node(node)?;
        self.add_steps(value.weight())?;
        Ok((value, start..self.reads.len()))
    }

    fn load_operand(&mut self, operand: Operand<'a>) -> Result<Val<'a>, Doubt> {
        match operand {
            Operand::Computed(value) => Ok(value),
            Operand::Input(path, json) => {
                self.add_steps(count_nested_values(json))?;
                self.record_read(path, Observation::Value(json));
                Ok(json.into())
            }
        }
    }

    fn require_input(
        &mut self,
        path: InputPath<'a>,
        value: Option<&'a Value>,
    ) -> Result<Operand<'a>, Doubt> {
        if let Some(value) = value {
            return Ok(Operand::Input(path, value));
        }
        let doubt = format!("{path} is missing");
        self.record_read(path, Observation::Missing);
        Err(doubt)
    }

    fn record_read(&mut self, path: InputPath<'a>, observation: Observation<'a>) {
        self.reads.push(Read { path, observation, admits_negative: false });
    }

    fn admit_negatives(&mut self, reads: Range<usize>) {
        for read in &mut self.reads[reads] {
            read.admits_negative = true;
        }
    }

    fn add_steps(&mut self, step_count: usize) -> Result<(), Doubt> {
        self.step_count = self.step_count.saturating_add(step_count);
        if self.step_count > MAX_STEPS {
            Err(format!("its evaluation takes more than {MAX_STEPS} steps"))
        } else {
            Ok(())
        }
    }
}

/// Whether a comparison of `value` with `bound` shows that its author expects a negative `value`:
/// the bound is written as zero or with a minus sign, and `value` is within it or satisfies it.
fn admits_negative(
    function: Binary,
    holds: bool,
    (value_node, value): (&Node, &Val),
    (node, bound): (&Node, &Val),
) -> bool {
    // `args.amount - preview.total <= 0` says nothing about the sign of either term.
    if matches!(value_node, Node::Binary(Binary::Add | Binary::Reckon(_), _)) {
        return false;
    }
    let is_written = matches!(node, Node::Literal(_) | Node::Unary(Unary::Negate, _));
    match (function, bound) {
        (Binary::Equals, _) => holds && is_written,
        (Binary::In, _) => holds && matches!(node, Node::List(_)),
        (Binary::Order(_), Val::Number(limit)) if is_written => {
            let is_within = value.number().is_ok_and(|number| number >= *limit);
            if is_within { *limit < Decimal::ZERO } else { holds && *limit <= Decimal::ZERO }
        }
        _ => false,
    }
}

fn count_nested_values(json: &Value) -> usize {
    match json {
        Value::Array(items) => items.iter().map(|item| 1 + count_nested_values(item)).sum(),
        Value::Object(fields) => fields.values().map(|field| 1 + count_nested_values(field)).sum(),
        _ => 0,
    }
}
