//! Writes made-up conversations on the sample shop, through the store, as the engine would.

use anyhow::Result;
use std::sync::Arc;

use countersign::{
    clock::SystemClock,
    config::{Config, Home},
    engine::open_store,
    model::{
        Actor, Call, CallEvent, ConversationMetadata, Decision, Entry, Execution, Interface,
        LogRecord, Masked, ModelReply, Origin, Risk, StoredCharge, ToolVersion,
    },
    policy::{CallIdentity, Policy},
    privacy::Vault,
    random::generate_id,
    store::{Durability, Store, Transaction},
};
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

/// A question, a call, its result and an answer.
const MESSAGES_A_TURN: usize = 4;
/// The last of them refunds.
const TURNS_A_CUSTOMER: usize = 5;
/// The last words of every conversation.
pub const FAREWELL: &str = "Goodbye";

const QUESTIONS: [&str; 4] = [
    "The kettle arrived with a cracked lid and the customer is upset. Please check",
    "Has it shipped yet? The tracking page shows nothing for",
    "客户说包裹还没有收到，请帮忙查一下订单",
    "They were charged twice, or so they believe. What was paid on",
];

pub struct Filler {
    store: Store,
    policy: Arc<Policy>,
    rng: Rng,
    turns: usize,
}

struct Log<'a> {
    transaction: &'a Transaction<'a>,
    metadata: ConversationMetadata,
    vault: Vault,
    at: Timestamp,
    seq: usize,
}

/// Each turn has its own order, and turns count from 0 across the whole history.
pub fn order(turn: usize) -> String {
    format!("ORD-2025-{turn:07}")
}

pub fn email(turn: usize) -> String {
    format!("customer{}@example.com", turn / TURNS_A_CUSTOMER)
}

impl Filler {
    pub fn new(home: &Home) -> Result<Self> {
        let policy = Arc::new(Policy::new(&Config::load(&Origin::Sample, home)?)?);
        let store = open_store(&home.data_dir, Arc::new(SystemClock));
        Ok(Self { store, policy, rng: Rng::with_seed(1), turns: 0 })
    }

    /// Returns its id. If `waits`, it ends on a refund that is waiting.
    pub fn conversation(&mut self, messages: usize, at: Timestamp, waits: bool) -> Result<String> {
        let (policy, mut rng, mut turn) = (self.policy.clone(), self.rng.fork(), self.turns);
        self.turns += messages.div_ceil(MESSAGES_A_TURN);
        let result = self.store.run_write(Durability::Buffered, move |transaction| {
            let metadata = ConversationMetadata::new(generate_id(10).into(), Origin::Sample, None);
            transaction.create_conversation(&metadata, &Masked::exempt_value(format!("About {}", order(turn))))?;
            let mut log = Log { transaction, metadata, vault: Vault::default(), at, seq: 0 };
            for left in (0..messages.div_ceil(MESSAGES_A_TURN)).rev() {
                let question = format!("{} {}", QUESTIONS[rng.usize(..4)], order(turn));
                let text = log.vault.mask(&question, &[]);
                log.append(Entry::User { text, attachments: vec![], authorship: Masked::default() })?;
                let is_waiting = waits && left == 0;
                log.call(&policy, turn, is_waiting)?;
                if !is_waiting {
                    let answer = format!(
                        "**{}** was delivered on {} March and cost {}.90. I have checked the payment, \
                         and nothing else is open on it. {}",
                        order(turn),
                        rng.u32(1..29),
                        rng.u32(10..99),
                        if left == 0 { FAREWELL } else { "Is there anything else?" }
                    );
                    log.reply(json!({"type": "text", "text": answer}))?;
                }
                turn += 1;
            }
            transaction.add_real_values(&log.metadata.id, log.vault.values())?;
            Ok(log.metadata.id.to_string())
        });
        tokio::runtime::Builder::new_current_thread().build()?.block_on(result)
    }
}

impl Log<'_> {
    fn append(&mut self, entry: Entry) -> Result<()> {
        self.transaction.append_entry(
            &self.metadata.id,
            &LogRecord { seq: self.seq, at: self.at, entry },
            None,
        )?;
        self.seq += 1;
        Ok(())
    }

    fn reply(&mut self, block: Value) -> Result<()> {
        let content = Masked::exempt_value(vec![block]);
        self.append(Entry::Reply(ModelReply::without_usage("claude-sonnet-5-6", content)))
    }

    fn call(&mut self, policy: &Policy, turn: usize, waits: bool) -> Result<()> {
        let refunds = waits || turn % TURNS_A_CUSTOMER == TURNS_A_CUSTOMER - 1;
        let mut call = self.propose(turn, refunds)?;
        if refunds {
            let reason = Masked::exempt_value("every refund needs a person".into());
            let event = CallEvent::Ask { reason, warnings: vec![], expires_at: Timestamp::MAX };
            self.transaction.apply_call_events(&self.metadata, &mut call, [event])?;
        }
        if waits {
            return Ok(());
        }
        let user = Actor::User { name: "sample-user".into(), interface: Interface::Terminal };
        let actor = if refunds { user } else { Actor::Policy("low risk".into()) };
        let decision = Decision::new(actor, Masked::default(), self.at);
        let approval =
            CallEvent::Approve { decision, edit: None, warnings: vec![], acknowledged: vec![] };
        self.transaction.apply_call_events(
            &self.metadata,
            &mut call,
            [approval, CallEvent::Start { at: self.at }],
        )?;
        self.record_execution(policy, &call)?;

        let customer = turn / TURNS_A_CUSTOMER;
        let record = json!([{
            "order_id": order(turn), "status": "delivered", "item": "Electric kettle", "paid": "59.90",
            "name": format!("Sample Person{customer}"), "email": email(turn),
            "address": format!("{customer} Madeup Street, Exampleton"),
        }]);
        let result = self.vault.mask_json(&record, &["name".into(), "address".into()]).to_string();
        let event = CallEvent::Succeed {
            result: Masked::exempt_value(vec![json!({"type": "text", "text": result})]),
        };
        call.duration_millis = Some(3);
        self.transaction.apply_call_events(&self.metadata, &mut call, [event])?;
        let block =
            json!({"type": "tool_result", "tool_use_id": call.tool_use_id, "content": result});
        self.append(Entry::Results(Masked::exempt_value(vec![block])))
    }

    fn propose(&mut self, turn: usize, refunds: bool) -> Result<Call> {
        let (tool, risk, args) = if refunds {
            ("refund_order", Risk::High, json!({"order_id": order(turn), "amount": 1.5}))
        } else {
            ("query_order_status", Risk::Low, json!({"order_id": order(turn)}))
        };
        let (tool_use_id, reply) = (format!("toolu_{}", generate_id(24)), self.seq);
        self.reply(json!({"type": "tool_use", "id": tool_use_id, "name": tool, "input": args}))?;
        let mut call = Call::new(generate_id(8).into(), self.metadata.id.clone(), tool, self.at);
        (call.reply, call.tool_use_id, call.risk, call.round_tokens) =
            (reply, tool_use_id, risk, 2000);
        (call.proposed, call.args, call.idempotency_key) =
            (Masked::exempt_value(args.clone()), args, generate_id(26));
        self.transaction.insert_call(&self.metadata, &call)?;
        Ok(call)
    }

    fn record_execution(&self, policy: &Policy, call: &Call) -> Result<()> {
        let compute_digest = |text: &str| self.transaction.compute_digest(&[text]);
        let identity = (call.risk == Risk::High).then(|| {
            CallIdentity::new(&call.args, Some(&["order_id".into()]), true, &compute_digest)
        });
        let (fingerprint, identity) =
            identity.map(|identity| (identity.fingerprint, identity.digest)).unzip();
        let charges = policy.limits_on(&call.tool).map(|limit| {
            let charge = limit.compute_charge(&call.args, &countersign::model::Evidence::EMPTY);
            (
                limit.measure().into(),
                StoredCharge {
                    bucket: compute_digest(&charge.bucket),
                    amount: charge.amount,
                    max: None,
                },
            )
        });
        let execution = Execution {
            call: call.id.clone(),
            attempt: 1,
            started: self.at,
            fingerprint: fingerprint.unwrap_or_default(),
            identity,
            charges: charges.collect(),
        };
        let tool = ToolVersion {
            workspace: "sample-shop".into(),
            origin: Origin::Sample.to_string(),
            name: call.tool.clone(),
            target: call.target.clone(),
            risk: call.risk,
            argument_names: None,
            identity_names: None,
        };
        Ok(self.transaction.record_execution(tool, "", execution)?)
    }
}
