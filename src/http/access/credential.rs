//! What a caller was admitted by. A stream outlasts its request's check, so it ends when that is withdrawn.

use super::Token;
use crate::{IdentityProvider, http::state::ApiState, runtime::Share};
use tokio::sync::oneshot;

#[derive(Clone)]
pub enum Credential {
    /// The route is public, or the server asks for no token.
    None,
    Token(Token),
    Jwt(IdentityProvider),
    Share(Share),
    Attempt,
}

impl Credential {
    /// Resolves when a share ends, or a reload takes away what admitted any other caller. It is polled with every
    /// frame and kept by every idle stream, so the waiting is done elsewhere.
    pub fn withdrawn(&self, api: &ApiState) -> oneshot::Receiver<()> {
        let (mut lifeline, withdrawn) = oneshot::channel();
        match self.clone() {
            Self::Share(share) => {
                let ended = api.runtime.share_tokens().clone().ended(share);
                actix::spawn(async move {
                    tokio::select! { () = ended => {}, () = lifeline.closed() => {} }
                });
            }
            Self::None => api.options.keep_while(lifeline, |options| !options.requires_token()),
            Self::Token(token) => api.options.keep_while(lifeline, move |options| options.tokens.contains(&token)),
            Self::Jwt(provider) => api.options.keep_while(lifeline, move |options| {
                options.users.as_ref().is_some_and(|current| current.is_clone_of(&provider))
            }),
            Self::Attempt => api.options.keep_while(lifeline, |_| true),
        }
        withdrawn
    }
}
