//! What lets a config file change a server that is running.

use super::ApiOptions;
use async_trait::async_trait;
use parking_lot::{Mutex, RwLock};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{error::Error, sync::Arc};
use tokio::sync::oneshot;

/// The options in force. Clones see the same ones.
#[derive(Clone)]
pub struct LiveOptions {
    current: Arc<RwLock<Arc<ApiOptions>>>,
    dependants: Arc<Mutex<Vec<Dependant>>>,
}

struct Dependant {
    lifeline: oneshot::Sender<()>,
    condition: Box<dyn Fn(&ApiOptions) -> bool + Send>,
}

impl LiveOptions {
    pub fn new(options: ApiOptions) -> Self {
        Self { current: Arc::new(RwLock::new(Arc::new(options))), dependants: Arc::default() }
    }

    pub fn current(&self) -> Arc<ApiOptions> {
        self.current.read().clone()
    }

    pub fn replace(&self, options: ApiOptions) {
        let (mut dependants, options) = (self.dependants.lock(), Arc::new(options));
        *self.current.write() = options.clone();
        dependants.retain(|dependant| (dependant.condition)(&options));
    }

    /// Drops the lifeline once the options in force fail the condition, which they may do already.
    pub(super) fn keep_while(
        &self,
        lifeline: oneshot::Sender<()>,
        condition: impl Fn(&ApiOptions) -> bool + Send + 'static,
    ) {
        let mut dependants = self.dependants.lock();
        // Those that have gone are cleared out instead of growing the list, and so at a flat cost for each.
        if dependants.len() == dependants.capacity() {
            dependants.retain(|dependant| !dependant.lifeline.is_closed());
            let remaining = dependants.len();
            dependants.reserve(remaining);
        }
        if condition(&self.current()) {
            dependants.push(Dependant { lifeline, condition: Box::new(condition) });
        }
    }
}

/// Whatever has the config file, of which the routes know nothing.
#[async_trait]
pub trait Reload: Send + Sync {
    /// An error has changed nothing.
    async fn reload(&self) -> Result<Reloaded, Box<dyn Error + Send + Sync>>;
}

/// What a reload did, as keys such as `agents.trainer`, `tokens.ci` and `allow_origins`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reloaded {
    /// The config file that was read, if the server has one.
    pub file: Option<String>,
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    /// Keys that differ from what the server started with, and that only a restart applies.
    pub needs_restart: Vec<String>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::sync::oneshot::error::TryRecvError::{Closed, Empty};

    fn depend(options: &LiveOptions, no_auth: bool) -> oneshot::Receiver<()> {
        let (lifeline, end) = oneshot::channel();
        options.keep_while(lifeline, move |options| options.no_auth == no_auth);
        end
    }

    #[test]
    fn a_lifeline_lasts_as_long_as_its_condition() {
        let options = LiveOptions::new(ApiOptions::default());
        let (mut met, mut unmet) = (depend(&options, false), depend(&options, true));
        options.replace(ApiOptions::default());
        assert_eq!((met.try_recv(), unmet.try_recv()), (Err(Empty), Err(Closed)));
        options.replace(ApiOptions { no_auth: true, ..ApiOptions::default() });
        assert_eq!(met.try_recv(), Err(Closed));
    }

    #[test]
    fn streams_that_come_and_go_leave_nothing_behind() {
        let options = LiveOptions::new(ApiOptions::default());
        let mut staying = depend(&options, false);
        (0..1000).for_each(|_| drop(depend(&options, false)));
        assert!(options.dependants.lock().len() < 10);
        assert_eq!(staying.try_recv(), Err(Empty));
    }
}
