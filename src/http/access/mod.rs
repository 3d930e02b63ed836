//! Who may do what.

mod origin;
mod token;

pub use origin::{allow_cross_origin, check_source, preflight};
pub use token::{Role, Token};

use super::{Shared, call::query_of, error::ApiError};
use crate::{mission::Caller, runtime::Share};
use actix_web::{HttpRequest, http::StatusCode};

/// What a route asks of its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// Any token, a share token too.
    AnyToken,
    /// A viewer's role, or a share token of the mission in the path.
    ViewerOrShare,
    Viewer,
    Agent,
    Operator,
}

/// What a request has proved.
#[derive(Clone)]
pub enum Credential {
    /// The server has no tokens, or the route needs none.
    Anonymous,
    Token {
        name: String,
        role: Role,
    },
    Share(Share),
}

impl Credential {
    pub fn caller(&self) -> Caller {
        match self {
            Self::Token { name, role } => {
                Caller { name: Some(name.clone()), own_missions_only: *role != Role::Operator }
            }
            Self::Anonymous | Self::Share(_) => Caller::default(),
        }
    }
}

pub async fn authorize(api: &Shared, request: &HttpRequest, need: Need) -> Result<Credential, ApiError> {
    let least_role = match need {
        Need::Nothing => return Ok(Credential::Anonymous),
        Need::AnyToken | Need::ViewerOrShare | Need::Viewer => Role::Viewer,
        Need::Agent => Role::Agent,
        Need::Operator => Role::Operator,
    };
    let credential = authenticate(api, request).await?;
    let is_in_path = |share: &Share| request.match_info().query("id").parse() == Ok(share.mission_id);
    match &credential {
        Credential::Token { role, .. } if *role < least_role => {
            Err(forbidden(format!("this needs a token with the role {least_role}, and this one's is {role}")))
        }
        Credential::Share(share) if !(need == Need::AnyToken || (need == Need::ViewerOrShare && is_in_path(share))) => {
            Err(forbidden("a share token only reads the mission that it was made for"))
        }
        _ => Ok(credential),
    }
}

async fn authenticate(api: &Shared, request: &HttpRequest) -> Result<Credential, ApiError> {
    let tokens = &api.options.tokens;
    let header =
        request.headers().get("authorization").and_then(|value| str::from_utf8(value.as_bytes()).ok()?.split_once(' '));
    let bearer = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim());
    if let Some(token) = bearer.and_then(|secret| token::find(tokens, secret)) {
        return Ok(token.credential());
    }
    // A URL ends up in histories and logs, so nothing but a share token is accepted there.
    let secret = bearer.map(str::to_owned).or_else(|| query_of(request, "token"));
    match secret.as_deref().filter(|secret| Share::could_be(secret)) {
        Some(secret) => api
            .runtime
            .find_share(secret)
            .await?
            .map(Credential::Share)
            .ok_or_else(|| unauthorized("the share token has expired or was revoked")),
        None if tokens.is_empty() => Ok(Credential::Anonymous),
        None if bearer.is_some() => Err(unauthorized("the token is not known to this server")),
        None => Err(unauthorized("this needs a token, in the header `Authorization: Bearer TOKEN`")),
    }
}

fn unauthorized(message: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
}

fn forbidden(message: impl std::fmt::Display) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, "forbidden", message)
}
