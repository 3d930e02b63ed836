use super::Credential;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use std::fmt;
use subtle::ConstantTimeEq;

/// What a token may do. Each role includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Reads.
    Viewer,
    /// Also starts, emits and heartbeats, and aborts or answers what it started.
    Agent,
    /// Does everything.
    Operator,
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Viewer => "viewer",
            Self::Agent => "agent",
            Self::Operator => "operator",
        })
    }
}

/// A bearer token. Only a digest of its secret is kept.
#[derive(Clone)]
pub struct Token {
    name: String,
    role: Role,
    digest: [u8; 32],
}

impl Token {
    /// The name appears in the log, as `startedBy` and `abortedBy`. White space around the secret is ignored.
    pub fn new(name: impl Into<String>, role: Role, secret: &str) -> Self {
        Self { name: name.into(), role, digest: Sha256::digest(secret.trim()).into() }
    }

    pub(super) fn credential(&self) -> Credential {
        Credential::Token { name: self.name.clone(), role: self.role }
    }
}

/// Takes the same time whichever token matches, and however nearly.
pub fn find<'a>(tokens: &'a [Token], secret: &str) -> Option<&'a Token> {
    let digest = Sha256::digest(secret);
    let found =
        tokens.iter().fold(None, |found, token| if token.digest.ct_eq(&digest).into() { Some(token) } else { found });
    found.filter(|_| !secret.is_empty())
}
