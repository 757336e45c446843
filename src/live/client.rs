//! The HTTP client, which behaves as kubectl's does.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Result, anyhow};
use http::header::{HeaderValue, USER_AGENT};
use kube::client::retry::RetryPolicy;
use kube::client::{AuthError, ClientBuilder};
use kube::config::ExecConfig;
use kube::{Client, Config};
use tower::buffer::BufferLayer;
use tower::retry::RetryLayer;

use crate::text::printable;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server gives up on a request after this long, and ends each of our watches sooner.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// As many as kubectl makes.
const RETRIES: u32 = 10;
const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_millis(500);
const WAITING_REQUESTS: usize = 64;

/// Sends nothing yet, but runs the kubeconfig's exec plugin.
pub fn build(mut config: Config) -> Result<Client> {
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.read_timeout = Some(READ_TIMEOUT);
    config.reset_reader_on_write = true;
    let agent = concat!("afflint/", env!("CARGO_PKG_VERSION"));
    config
        .headers
        .push((USER_AGENT, HeaderValue::from_static(agent)));
    // kube's default policy would go on for minutes before it said that the server is overloaded.
    config.default_retry = false;
    let retries = RetryPolicy::new(FIRST_RETRY, LONGEST_RETRY, RETRIES, true)?;

    let plugin = config.auth_info.exec.clone();
    let builder = match ClientBuilder::try_from(config) {
        Ok(builder) => builder,
        Err(kube::Error::Auth(error)) => {
            return Err(anyhow!(auth_failure(&error, plugin.as_ref())));
        }
        Err(error) => return Err(anyhow!("{error}")),
    };
    Ok(builder
        .with_layer(&BufferLayer::new(WAITING_REQUESTS))
        .with_layer(&RetryLayer::new(retries))
        .build())
}

/// kube retries by the status of an answer, so an answer that broke off is left to this.
pub async fn retrying_resets<T, Answer>(request: impl Fn() -> Answer) -> kube::Result<T>
where
    Answer: Future<Output = kube::Result<T>>,
{
    for attempt in 1..=RETRIES {
        match request().await {
            Err(error) if is_reset(&error) => {
                tokio::time::sleep(FIRST_RETRY * attempt * attempt).await
            }
            answer => return answer,
        }
    }
    request().await
}

fn is_reset(error: &kube::Error) -> bool {
    anyhow::Chain::new(error).any(|cause| {
        if let Some(error) = cause.downcast_ref::<hyper::Error>() {
            return error.is_incomplete_message();
        }
        cause.downcast_ref::<std::io::Error>().is_some_and(|error| {
            use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
            matches!(
                error.kind(),
                BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
            )
        })
    })
}

/// kube's own words leave out the plugin's name, and quote its standard output, which may hold a token.
pub fn auth_failure(error: &AuthError, plugin: Option<&ExecConfig>) -> String {
    let name = match plugin.and_then(|plugin| plugin.command.as_ref()) {
        Some(command) => format!("the kubeconfig's exec plugin `{}`", printable(command)),
        None => "the kubeconfig's exec plugin".to_owned(),
    };
    match error {
        AuthError::AuthExecStart(cause) if cause.kind() == ErrorKind::NotFound => {
            let hint = plugin.and_then(|plugin| plugin.install_hint.as_deref());
            let hint = one_line(hint.unwrap_or("install it, or add its folder to PATH"));
            format!("{name} was not found\nhelp: {hint}")
        }
        AuthError::AuthExecStart(cause) => format!("{name} cannot be run: {cause}"),
        AuthError::AuthExecRun { out, .. } => {
            let said = one_line(&String::from_utf8_lossy(&out.stderr));
            format!("{name} failed ({}) {said}", out.status)
                .trim_end()
                .to_owned()
        }
        AuthError::AuthExecParse(_) => format!("{name} did not print an ExecCredential"),
        error => one_line(&error.to_string()),
    }
}

fn one_line(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    printable(&words.join(" ")).into_owned()
}
