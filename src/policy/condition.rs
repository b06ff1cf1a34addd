//! A boolean CEL expression over named JSON variables, for callers outside the policy.

use serde_json::Value;

use super::{
    compile::{CompileError, compile_expression},
    expression::Expression,
};

#[derive(Debug)]
pub struct Condition(Expression);

impl Condition {
    /// `variables` are the names that `source` may read. There is at least one.
    pub fn compile_condition(
        source: &str,
        variables: &'static [&'static str],
    ) -> Result<Self, CompileError> {
        compile_expression(source, variables).map(Self)
    }

    /// `values` are in the order of `variables`. The error is worded to follow "because", and
    /// quotes no value.
    pub fn evaluate_condition(&self, values: &[&Value]) -> Result<bool, String> {
        let inputs: Vec<_> = values.iter().copied().map(Some).collect();
        self.0.evaluate_expression(&inputs, &mut vec![])?.truth()
    }

    pub fn get_source(&self) -> &str {
        &self.0.source
    }

    /// The names of the top-level fields of `variable` that the expression reads.
    pub fn list_fields<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.list_fields(variable)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Condition;

    #[test]
    fn a_condition_reads_only_its_own_variables() {
        let source = "response.status == 200 && response.body.state in ['paid', request]";
        let condition =
            Condition::compile_condition(source, &["request", "response"]).expect("it is valid");
        let evaluate = |response| condition.evaluate_condition(&[&json!("open"), &response]);
        assert_eq!(evaluate(json!({"status": 200, "body": {"state": "open"}})), Ok(true));
        assert_eq!(evaluate(json!({"status": 500})), Ok(false));
        assert_eq!(evaluate(json!({"status": 200})), Err("response.body is missing".into()));
        assert!(condition.list_fields("response").eq(["status", "body"]));

        let error =
            Condition::compile_condition("args.id == 1", &["response"]).expect_err("no `args`");
        assert_eq!(error.message, "`args` is not a variable");
    }
}
