//! Why a transaction was rolled back.

use tokio_postgres::error::SqlState;

use crate::{net, tools::sql::plan::READ_ONLY};

pub struct Fault {
    pub message: String,
    /// The driver used a statement that an earlier transaction had deallocated.
    pub is_stale_statement: bool,
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self { message, is_stale_statement: false }
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(db_error) = error.as_db_error() else {
            return format!(
                "The connection to the database failed: {}",
                net::describe_cause(&error)
            )
            .into();
        };
        let advice = match *db_error.code() {
            SqlState::READ_ONLY_SQL_TRANSACTION => Some(READ_ONLY),
            SqlState::INDETERMINATE_DATATYPE | SqlState::AMBIGUOUS_FUNCTION => {
                Some("Give the parameter a type in the tool's SQL, as in :amount::numeric")
            }
            _ => db_error.hint(),
        };
        // The detail is left out: it can quote a whole row, with fields that masking cannot tell apart.
        let sentences = [Some(db_error.message()), advice].into_iter().flatten();
        Self {
            message: sentences
                .map(|text| text.trim_end_matches('.'))
                .collect::<Vec<_>>()
                .join(". "),
            is_stale_statement: *db_error.code() == SqlState::INVALID_SQL_STATEMENT_NAME,
        }
    }
}
