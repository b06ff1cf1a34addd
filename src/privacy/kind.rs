//! The names of the built-in kinds. `config::Privacy::KINDS` lists them for validation.

pub const ADDRESS: &str = "address";
pub const API_KEY: &str = "api_key";
pub const BIRTH_DATE: &str = "birth_date";
pub const CARD: &str = "card";
pub const EMAIL: &str = "email";
/// A base64-encoded image, PDF or archive within a text.
pub const FILE: &str = "file";
pub const IBAN: &str = "iban";
pub const IP: &str = "ip";
pub const NAME: &str = "name";
pub const NATIONAL_ID: &str = "national_id";
pub const PASSWORD: &str = "password";
pub const PHONE: &str = "phone";
