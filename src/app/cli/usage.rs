//! Reports a wrong command line.

/// Exits as the parser would, but without repeating an argument that may hold a password.
pub fn exit(error: &clap::Error) -> ! {
    let plain = error.to_string();
    let arguments = std::env::args_os().chain(std::env::vars_os().map(|(_, value)| value));
    let censored = arguments.fold(plain.clone(), |text, argument| censor(text, &argument.to_string_lossy()));
    if !error.use_stderr() || censored == plain {
        error.exit();
    }
    eprint!("{censored}");
    std::process::exit(error.exit_code())
}

/// The same for a mistake in the settings file.
pub fn refuse(error: &anyhow::Error) -> ! {
    exit(&clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{error}\n")))
}

/// If `argument` is a URL with a user or a query, leaves only its scheme in `text`.
fn censor(text: String, argument: &str) -> String {
    match argument.split_once("://") {
        Some((_, rest)) if rest.contains(['@', '?']) => text.replace(&format!("://{rest}"), "://..."),
        _ => text,
    }
}
