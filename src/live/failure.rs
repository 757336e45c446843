//! Why a request to the API server failed.

use std::fmt;

use super::client::auth_failure;
use crate::text::printable;

pub enum Failure {
    Forbidden(String),
    NotServed,
    /// The server does not have the version that was asked for, so only a new list can go on from here.
    Expired,
    Other(String),
}

impl Failure {
    pub fn of_status(code: u16, message: &str) -> Self {
        let message: String = printable(message).chars().take(400).collect();
        match code {
            401 => Self::Other("the server refused the credentials (401 Unauthorized)".into()),
            403 => Self::Forbidden(message),
            404 => Self::NotServed,
            410 => Self::Expired,
            429 => Self::Other(format!(
                "the server is overloaded (429 Too Many Requests): {message}"
            )),
            // The version is from a history that the server has lost, as when etcd is restored.
            504 if message.contains("Too large resource version") => Self::Expired,
            _ => Self::Other(format!("{message} (HTTP {code})")),
        }
    }

    /// Only the innermost cause says anything: the outer ones name layers of the client.
    pub fn caused_by(error: impl Into<anyhow::Error>) -> Self {
        Self::Other(printable(&error.into().root_cause().to_string()).into_owned())
    }

    pub fn malformed(error: serde_json::Error) -> Self {
        Self::Other(format!("the answer is not that of an API server: {error}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Forbidden(why) | Self::Other(why) => why,
            Self::NotServed => "the server does not serve them",
            Self::Expired => "the server no longer has the version that was being read",
        })
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::of_status(status.code, &status.message),
            kube::Error::Auth(error) => Self::Other(auth_failure(&error, None)),
            error => Self::caused_by(error),
        }
    }
}
