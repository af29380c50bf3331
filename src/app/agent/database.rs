//! The settings for logging in to PostgreSQL, which several commands take.

use std::path::PathBuf;

use clap::Args;

use crate::io::metastore::Password;

#[derive(Args)]
pub struct DatabaseLoginSettings {
    /// A file with the database's password, in place of the one in --metadata. It is read at each connect, so the password can be rotated
    #[arg(long, env = "VIRGA_METADATA_PASSWORD_FILE", value_name = "FILE")]
    metadata_password_file: Option<PathBuf>,
}

impl DatabaseLoginSettings {
    pub fn password(&self) -> Password {
        self.metadata_password_file.clone().map_or(Password::Fixed, Password::File)
    }
}
