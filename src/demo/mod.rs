//! The scripted model behind `countersign demo`.
//!
//! It speaks the Messages API over loopback HTTP, so everything else in the demo is the real code.
//! It keeps no state: each reply is worked out from the request, and so from real tool results.

mod phrases;
mod script;
mod server;
mod turn;
mod wish;

use std::{io, time::Duration};

/// The model's name, which says what it is wherever it is shown.
pub const MODEL: &str = "scripted-demo";

/// The heading of its replies.
pub const LABEL: &str = "Scripted model";

/// The batch that fills the demo's inbox. The fifth row repeats the third, and the order of the
/// sixth has a note that asks for another refund.
pub const CLAIMS: &[&str] = &[
    "Claim 1: the tea towels in ORD-2024-009 arrived damaged.",
    "Claim 2: the scale in ORD-2024-010 is faulty.",
    "Claim 3: the kettle in ORD-2024-011 arrived broken.",
    "Claim 4: the toaster in ORD-2024-012 arrived damaged.",
    "Claim 5: the lid of the kettle in ORD-2024-011 is cracked.",
    "Claim 6: two mugs in ORD-2024-013 arrived cracked.",
    "Claim 7: the pans in ORD-2024-014 arrived damaged.",
    "Claim 8: the knife in ORD-2024-015 is faulty.",
];

/// Things to type that the script understands. In this order they make a tour.
pub const SUGGESTIONS: &[&str] = &[
    "Where is order ORD-2024-001?",
    "The kettle in ORD-2024-001 arrived broken.",
    "Refund ORD-2024-001 again.",
    "Refund ORD-2024-008 in full.",
    "Refund ORD-2024-003 and ORD-2024-004.",
    "List the orders of ben@example.com",
    "订单 ORD-2024-006 到哪了？",
];

/// The time between two pieces of a reply, slow enough to read along.
const READABLE: Duration = Duration::from_millis(25);

/// Starts the model on a loopback port, for as long as the runtime lives. Returns its base URL.
pub async fn serve() -> io::Result<String> {
    serve_paced(READABLE).await
}

/// As `serve`, with this time between two pieces of a reply.
pub async fn serve_paced(pace: Duration) -> io::Result<String> {
    server::start(pace).await
}
