//! Switches by which a test makes a debug build act as if it were older or had a bug. It names one in `VIRGA_PRETEND`.
//! A release build ignores them.

#[derive(Clone, Copy, Debug)]
pub enum Pretence {
    /// That an earlier release founded the cluster, which therefore stays at format 1 until it is raised.
    FoundedAtFormat1,
    /// To have a bug that panics on creating the topic [`MARKED_TOPIC`].
    Crash,
    /// To have a bug that leaves that topic out, unless the entry is replayed.
    Divergence,
    /// To have a bug that keeps its stalls to itself.
    Silence,
}

pub const MARKED_TOPIC: &str = "marked";

impl Pretence {
    #[cfg(debug_assertions)]
    pub fn is_on(self) -> bool {
        static ASKED: std::sync::LazyLock<Option<String>> =
            std::sync::LazyLock::new(|| std::env::var("VIRGA_PRETEND").ok());
        ASKED.as_ref().is_some_and(|asked| *asked == format!("{self:?}"))
    }

    #[cfg(not(debug_assertions))]
    pub const fn is_on(self) -> bool {
        false
    }
}
