//! The command line, and the process around an agent: its runtime, limits and signals.

mod admin;
mod dev;
mod doctor;
mod format;
mod logging;
mod restore;
mod settings_file;
mod throwaway;
mod usage;
mod verify;

use std::io::{Write, stdout};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::app::agent::{Agent, AgentSettings, DevSettings};
use admin::{Admin, Refusal};
use doctor::DoctorSettings;
use format::FormatSettings;
use logging::Logging;
use restore::RestoreSettings;
use verify::VerifySettings;

/// A diskless Kafka-compatible broker: records in a bucket, their order in PostgreSQL
#[derive(Parser)]
#[command(name = "virga", version, after_help = "To try it, run `virga dev`. For a command's flags, add --help.")]
#[command(mut_subcommands = |command| usage::with_negative_numbers(settings_file::offer(command)))]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    logging: Logging,
}

#[derive(Subcommand)]
enum Command {
    /// Run a whole broker in one folder, with nothing else installed
    Dev(Box<DevSettings>),
    /// Run one agent of a cluster, on PostgreSQL and a bucket
    Agent(Box<AgentSettings>),
    #[command(flatten)]
    Admin(Box<Admin>),
    /// Check the database, the bucket and the live agents with an agent's settings, and say what to fix
    Doctor(Box<DoctorSettings>),
    /// Read every record that the index lists, and report what is missing or damaged
    Verify(VerifySettings),
    /// Rebuild a lost database from the backup in the bucket, and stop the old cluster
    Restore(RestoreSettings),
    /// Show the cluster's format version and those that its agents know, or raise it after an upgrade
    Format(FormatSettings),
    /// Print the script that makes a shell complete these commands
    Completions { shell: Shell },
}

/// Runs the `virga` command with this process's arguments.
pub fn main() -> ExitCode {
    let Cli { command, logging } = settings_file::parse();
    let log_limit = logging.start();
    let threads =
        std::thread::available_parallelism().map_or(1, usize::from) + crate::pure::limits::SPARE_BLOCKING_THREADS;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().max_blocking_threads(threads).build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        runtime.spawn(log_limit.clone().run());
        let outcome = runtime.block_on(run(command));
        log_limit.end_period();
        // A write to a hung cache disk must not keep the process alive.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logging.fatal(&error);
            error.downcast_ref().map_or(ExitCode::FAILURE, |refusal: &Refusal| ExitCode::from(refusal.exit as u8))
        }
    }
}

async fn run(command: Command) -> anyhow::Result<()> {
    match &command {
        Command::Agent(settings) => serve(Agent::on_postgres_and_s3(settings)).await,
        Command::Dev(settings) => dev::run(settings).await,
        Command::Doctor(settings) => doctor::run(settings).await,
        Command::Verify(settings) => verify::run(settings).await,
        Command::Restore(settings) => restore::run(settings).await,
        Command::Admin(command) => admin::run(command).await,
        Command::Format(settings) => format::run(settings).await,
        Command::Completions { shell } => {
            // The generator panics if its own write fails.
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "virga", &mut script);
            Ok(stdout().write_all(&script)?)
        }
    }
}

async fn serve(start: impl Future<Output = anyhow::Result<Agent>>) -> anyhow::Result<()> {
    // The usual soft limit of 1,024 files is too few connections.
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    // Once this is handled, a cache file that meets a size limit gives an error instead of ending the process.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut stop = std::pin::pin!(async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    });

    let agent = tokio::select! {
        agent = start => agent?,
        () = &mut stop => return Ok(()),
    };
    tracing::info!(kafka = %agent.kafka, advertised = %agent.advertised, http = %agent.http, "ready");
    agent.run(stop).await
}
