//! What a check found. The names here are those of `virga doctor --json`.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Database,
    DatabaseLatency,
    DatabaseClock,
    Standby,
    Checkpoint,
    OldSnapshot,
    Bucket,
    BucketLatency,
    BucketClock,
    ConditionalPut,
    MultipartUpload,
    Lifecycle,
    Versioning,
    Pairing,
    Addresses,
    Duties,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    /// It works, at a cost or a risk that may be intended.
    Warning,
    /// It does not work, or will lose records.
    Failed,
    /// The check could not be made.
    Unchecked,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: Check,
    pub status: Status,
    pub message: String,
    /// What to do about it. Only a finding that is `Ok` has none.
    pub fix: Option<String>,
}

impl Check {
    pub fn name(self) -> &'static str {
        match self {
            Check::Database => "database",
            Check::DatabaseLatency => "database_latency",
            Check::DatabaseClock => "database_clock",
            Check::Standby => "standby",
            Check::Checkpoint => "checkpoint",
            Check::OldSnapshot => "old_snapshot",
            Check::Bucket => "bucket",
            Check::BucketLatency => "bucket_latency",
            Check::BucketClock => "bucket_clock",
            Check::ConditionalPut => "conditional_put",
            Check::MultipartUpload => "multipart_upload",
            Check::Lifecycle => "lifecycle",
            Check::Versioning => "versioning",
            Check::Pairing => "pairing",
            Check::Addresses => "addresses",
            Check::Duties => "duties",
        }
    }

    pub fn ok(self, message: impl Into<String>) -> Finding {
        Finding { check: self, status: Status::Ok, message: message.into(), fix: None }
    }

    pub fn warning(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { status: Status::Warning, fix: Some(fix.into()), ..self.ok(message) }
    }

    pub fn failed(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { status: Status::Failed, ..self.warning(message, fix) }
    }

    pub fn unchecked(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { status: Status::Unchecked, ..self.warning(message, fix) }
    }

    /// A failure made from an error that would stop an agent from starting. Such errors end with a semicolon and a fix.
    pub fn refused(self, error: &dyn std::fmt::Display) -> Finding {
        let line = error.to_string();
        let (message, fix) = line.rsplit_once("; ").unwrap_or((&line, "correct the settings"));
        self.failed(message, fix)
    }

    /// For a check that needs another to pass first.
    pub fn after(self, first: Check) -> Finding {
        self.unchecked(format!("it needs the {}", first.name()), format!("see to the {} first", first.name()))
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Failed => "failed",
            Status::Unchecked => "unchecked",
        }
    }
}

impl Serialize for Check {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Serialize for Status {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
