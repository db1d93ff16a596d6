//! A flag beats its variable, which beats the settings file, which beats the default.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU16;
use std::path::PathBuf;

use config::{Config, ConfigError, File, FileFormat};
use serde::Deserialize;
use tracing::level_filters::LevelFilter;

use crate::{BadInput, log_to_stderr};

pub const DEFAULT_SLOTS: usize = 2048;

#[derive(clap::Args)]
pub struct Flags {
    /// NATS servers, separated by commas
    #[arg(long, env = "PLANARIA_NATS", value_name = "URL", hide_env_values = true)]
    nats: Option<String>,
    /// Where to serve HTTP, such as 127.0.0.1:7700
    #[arg(long, env = "PLANARIA_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// The most jobs that a role works on at once [default: 2048]
    #[arg(long, env = "PLANARIA_SLOTS", value_name = "N")]
    slots: Option<NonZeroU16>,
    /// error, warn, info or debug [default: info]
    #[arg(long, env = "PLANARIA_LOG", value_name = "LEVEL")]
    log: Option<String>,
    /// A TOML file with any of nats, listen, slots and log
    #[arg(long, env = "PLANARIA_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Layered {
    nats: Option<String>,
    listen: Option<String>,
    slots: Option<NonZeroU16>,
    log: Option<String>,
}

pub struct Settings {
    pub nats: Option<String>,
    pub listen: Option<SocketAddr>,
    pub slots: usize,
}

impl Flags {
    /// Also starts logging.
    pub fn settings(self) -> Result<Settings, BadInput> {
        let file = self.config.as_ref().map(|path| format!(" in {}", path.display())).unwrap_or_default();
        let Layered { nats, listen, slots, log } =
            self.layer().map_err(|error| BadInput(format!("cannot read the settings{file}: {error}")))?;
        let level = log.map_or(Ok(LevelFilter::INFO), |level| {
            level.parse().map_err(|_| BadInput(format!("`log` is {level:?}, not one of error, warn, info and debug")))
        })?;
        log_to_stderr(level);
        let listen = listen.map(|address| {
            let resolved = address.to_socket_addrs().ok().and_then(|mut resolved| resolved.next());
            resolved.ok_or_else(|| BadInput(format!("`listen` is {address:?}, not an address such as 127.0.0.1:7700")))
        });
        Ok(Settings { nats, listen: listen.transpose()?, slots: slots.map_or(DEFAULT_SLOTS, |it| it.get().into()) })
    }

    fn layer(self) -> Result<Layered, ConfigError> {
        Config::builder()
            .add_source(Vec::from_iter(self.config.map(|path| File::from(path).format(FileFormat::Toml))))
            .set_override_option("nats", self.nats)?
            .set_override_option("listen", self.listen)?
            .set_override_option("slots", self.slots.map(NonZeroU16::get))?
            .set_override_option("log", self.log)?
            .build()?
            .try_deserialize()
    }
}
