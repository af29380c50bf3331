//! The values of `virga.latency`.

/// How a topic's batches may reach the ledger. The later a value, the stronger its claim on the inline budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Latency {
    /// Always through an object.
    Normal,
    /// Inline, out of what `Low` topics leave of the budget.
    Auto,
    Low,
}

impl Latency {
    /// The config's name, on a topic and on the cluster.
    pub const CONFIG: &str = "virga.latency";
}
