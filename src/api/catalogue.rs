//! What is known of models: `models.toml`, the configuration, and what the endpoint has said.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    config::{Config, Effort, Price},
    model::Usage,
};

/// Thinking spends it too, so it is generous.
const USUAL_MAX_TOKENS: u32 = 64_000;
/// For a model whose own limit is unknown.
pub(super) const CAUTIOUS_MAX_TOKENS: u32 = 8192;
const EFFORTS: [Effort; 5] =
    [Effort::Low, Effort::Medium, Effort::High, Effort::Xhigh, Effort::Max];

static BUILT_IN: LazyLock<BuiltIn> =
    LazyLock::new(|| toml::from_str(include_str!("models.toml")).expect("models.toml is valid"));

#[derive(Clone, Debug)]
pub struct Model {
    pub id: String,
    pub name: String,
    pub deprecated: bool,
}

#[derive(Clone, Debug)]
pub struct Traits {
    pub context_tokens: Option<u64>,
    /// Whether `any` and named tool choices are accepted.
    pub forced_choice: bool,
}

pub(super) struct Catalogue {
    prices: IndexMap<String, Price>,
    deployments: IndexMap<String, String>,
    context_tokens: Option<u64>,
    learnt: Mutex<HashMap<String, Abilities>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Abilities {
    context_tokens: Option<u64>,
    max_tokens: Option<u32>,
    efforts: Vec<Effort>,
    pub thinking: Vec<Thinking>,
    pub max_effort_unthinking: Option<Effort>,
    pub forced_choice: bool,
}

/// The facts about one response that decide its price, other than its usage.
#[derive(Clone, Copy)]
pub(super) struct PricingContext<'a> {
    pub requested_model: &'a str,
    pub reported_model: &'a str,
    /// A cloud provider's regional endpoint. A configured price already includes its premium.
    pub is_regional_endpoint: bool,
    /// `usage.inference_geo` is `us`.
    pub is_us_only: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Thinking {
    Adaptive,
    Enabled,
    Disabled,
    BetweenTools,
}

#[derive(Deserialize)]
struct BuiltIn {
    web_search: Decimal,
    data_residency_multiplier: Decimal,
    families: Vec<Family>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Family {
    ids: Vec<String>,
    price: Price,
    long_prompts: Option<Surcharge>,
    abilities: Abilities,
}

#[derive(Deserialize)]
struct Surcharge {
    above_tokens: u64,
    times: Decimal,
}

impl Catalogue {
    pub fn new(config: &Config) -> Self {
        Self {
            prices: config.prices.clone(),
            deployments: config.deployments.clone(),
            context_tokens: config.context_tokens,
            learnt: Mutex::default(),
        }
    }

    pub fn abilities(&self, model: &str) -> Abilities {
        let learnt = self.learnt().get(model).cloned();
        let known = learnt.or_else(|| Some(self.find_family(model)?.abilities.clone()));
        known.unwrap_or_else(|| Abilities { forced_choice: true, ..Abilities::default() })
    }

    /// Whether it is named as Claude is, and yet nothing is known of it.
    pub fn is_new(&self, model: &str) -> bool {
        model.contains("claude-") && !self.is_known(model)
    }

    pub fn is_known(&self, model: &str) -> bool {
        self.find_family(model).is_some() || self.learnt().contains_key(model)
    }

    pub fn traits(&self, model: &str) -> Traits {
        let Abilities { context_tokens, forced_choice, .. } = self.abilities(model);
        Traits { context_tokens: self.context_tokens.or(context_tokens), forced_choice }
    }

    pub fn forbid_forced_choice(&self, model: &str) {
        let abilities = Abilities { forced_choice: false, ..self.abilities(model) };
        self.learnt().insert(model.into(), abilities);
    }

    /// Reads one entry of the endpoint's list. What it leaves unsaid stays as it was.
    pub fn learn(&self, entry: &Value) -> Option<Model> {
        use Thinking::{Adaptive, BetweenTools, Disabled, Enabled};
        let id = entry["id"].as_str()?;
        let mut known = self.abilities(id);
        let size = |value: &Value| value.as_u64().filter(|size| *size > 0);
        // The second is where llama.cpp puts it.
        let context = size(&entry["max_input_tokens"]).or(size(&entry["meta"]["n_ctx"]));
        known.context_tokens = context.or(known.context_tokens);
        let max_tokens = size(&entry["max_tokens"]).and_then(|max| max.try_into().ok());
        known.max_tokens = max_tokens.or(known.max_tokens);
        let (leaves, forms) = (&entry["capabilities"], [Adaptive, Enabled, Disabled, BetweenTools]);
        known.thinking = supported(&forms, &known.thinking, &leaves["thinking"]["types"]);
        known.efforts = supported(&EFFORTS, &known.efforts, &leaves["effort"]);
        self.learnt().insert(id.into(), known);
        Some(Model {
            id: id.into(),
            name: entry["display_name"].as_str().unwrap_or(id).into(),
            deprecated: entry["lifecycle"].as_str().is_some_and(|stage| stage != "active"),
        })
    }

    pub fn compute_cost(&self, context: PricingContext, usage: &Usage) -> Option<Decimal> {
        let models = [context.requested_model, context.reported_model];
        let [requested_family, reported_family] = models.map(|model| self.find_family(model));
        // The server fell back to another model, so the requested model's price does not apply.
        let is_fallback = (requested_family.zip(reported_family))
            .is_some_and(|(requested, reported)| requested.ids != reported.ids);
        let mut models = models.into_iter().skip(is_fallback.into());
        let get_multiplier =
            |applies| if applies { BUILT_IN.data_residency_multiplier } else { Decimal::ONE };
        let tokens = if let Some(price) = models.find_map(|model| self.find_configured_price(model))
        {
            token_cost(price, usage)?
        } else {
            let family = reported_family.or(requested_family)?;
            let surcharge = (family.long_prompts.as_ref())
                .filter(|long| usage.get_prompt_tokens() > long.above_tokens);
            token_cost(&family.price, usage)?
                * surcharge.map_or(Decimal::ONE, |long| long.times)
                * get_multiplier(context.is_regional_endpoint)
        };
        let tokens = tokens.checked_mul(get_multiplier(context.is_us_only))?;
        let searches = BUILT_IN.web_search * Decimal::from(usage.web_search_requests);
        Some(tokens.checked_add(searches)?.normalize())
    }

    fn find_configured_price(&self, model: &str) -> Option<&Price> {
        self.prices.get(model).or_else(|| self.prices.get(&self.resolve_model_name(model)))
    }

    fn find_family(&self, model: &str) -> Option<&'static Family> {
        let name = self.resolve_model_name(model);
        BUILT_IN.families.iter().find(|family| family.ids.contains(&name))
    }

    fn resolve_model_name(&self, model: &str) -> String {
        plain_name(self.deployments.get(model).map_or(model, String::as_str))
    }

    fn learnt(&self) -> MutexGuard<'_, HashMap<String, Abilities>> {
        self.learnt.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Abilities {
    pub fn output_limit(&self, wanted: Option<u32>) -> u32 {
        match self.max_tokens {
            Some(max) => wanted.unwrap_or(USUAL_MAX_TOKENS).min(max),
            None => wanted.unwrap_or(CAUTIOUS_MAX_TOKENS),
        }
    }

    /// The form that turns thinking off, if the model has one.
    pub fn thinking_off(&self) -> Option<Thinking> {
        let forms = [Thinking::Disabled, Thinking::BetweenTools];
        forms.into_iter().find(|form| self.thinking.contains(form))
    }

    /// The highest effort that the model takes and that passes none of the ceilings.
    pub fn nearest_effort(&self, ceilings: &[Effort]) -> Option<Effort> {
        let top = EFFORTS.iter().position(|effort| ceilings.contains(effort))?;
        EFFORTS[..=top].iter().copied().rfind(|effort| self.efforts.contains(effort))
    }
}

fn supported<T: Copy + PartialEq + Serialize>(all: &[T], before: &[T], leaves: &Value) -> Vec<T> {
    let said = |item: &T| leaves[json!(item).as_str()?]["supported"].as_bool();
    all.iter().copied().filter(|item| said(item).unwrap_or(before.contains(item))).collect()
}

fn token_cost(price: &Price, usage: &Usage) -> Option<Decimal> {
    let share = |hundredths| price.input.checked_mul(Decimal::new(hundredths, 2));
    let parts = [
        (usage.input_tokens, price.input),
        (usage.output_tokens, price.output),
        (usage.cache_creation_input_tokens, price.cache_write.or(share(125))?),
        (usage.cache_read_input_tokens, price.cache_read.or(share(10))?),
    ];
    let add = |sum: Decimal, (tokens, rate): (u64, Decimal)| {
        sum.checked_add(rate.checked_mul(tokens.into())?)
    };
    Some(parts.into_iter().try_fold(Decimal::ZERO, add)? / Decimal::from(1_000_000))
}

/// Without a date or a gateway's additions: `eu.anthropic.claude-haiku-4-5-20251001-v1:0` is
/// `claude-haiku-4-5`. A later version, such as `claude-opus-5-7`, stays another model.
fn plain_name(model: &str) -> String {
    let Some(start) = model.find("claude-") else { return model.into() };
    let is_suffix = |part: &str| {
        part == "latest" || part.starts_with("v1") || (part.len() == 8 && part.starts_with("20"))
    };
    let parts = model[start..].split(['-', '.', '@']).take_while(|part| !is_suffix(part));
    parts.collect::<Vec<_>>().join("-")
}
