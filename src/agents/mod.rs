//! The agents that come with the server. They use the public [`Agent`](crate::Agent) trait, as yours would.

mod command;
mod evolve;

pub use command::CommandAgent;
pub use evolve::Evolve;
