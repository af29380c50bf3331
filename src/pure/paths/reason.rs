//! Why a request takes its path, in the words of the metrics and of the list of clients.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    Inline,
    Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Light,
    Burst,
    Paced,
    Topic,
    Heavy,
    NoBudget,
    DatabaseSlow,
    Backlog,
}

impl Path {
    pub fn name(self) -> &'static str {
        match self {
            Path::Inline => "inline",
            Path::Object => "object",
        }
    }
}

impl Reason {
    pub fn path(self) -> Path {
        if matches!(self, Reason::Light | Reason::Burst | Reason::Paced) { Path::Inline } else { Path::Object }
    }

    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn explanation(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Reason::Light => ("light", "It sends less than its share of the low-latency budget."),
            Reason::Burst => ("burst", "It sends more than its share, out of budget that the cluster has saved up."),
            Reason::Paced => {
                ("paced", "It is held to its share, since it keeps too little in flight to gain by objects.")
            }
            Reason::Topic => ("topic", "It writes to a topic whose virga.latency is normal."),
            Reason::Heavy => ("heavy", "It sends more than its share, and does better through objects."),
            Reason::NoBudget => ("no_budget", "The low-latency budget is 0, overspent, or taken by low topics."),
            Reason::DatabaseSlow => ("database_slow", "Too many inline batches were waiting for the database."),
            Reason::Backlog => ("backlog", "Checkpoints are behind with moving inline batches into the bucket."),
        }
    }
}
