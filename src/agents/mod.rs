//! The agents that come with the server. They use the public [`Agent`](crate::Agent) trait, as yours would.

mod evolve;

pub use evolve::Evolve;
