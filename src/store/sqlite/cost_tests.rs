//! Counts the steps of SQLite's virtual machine, which unlike a time is the same on every run.

use super::{file, queries, removal, roster, threads, updates};
use crate::{
    access::{Owner, Scope},
    event::MissionId,
    mission::{MissionSpec, Status, WorkerId},
    store::{Demand, IdempotencyKey, Lease, MissionFilter, NewMission, ThreadCursor, ThreadFilter, suite::new_mission},
};
use chrono::Utc;
use rusqlite::Connection;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// Half of the missions are one user's. Most have completed, a tenth wait, and only the oldest has failed.
const SEED: &str = "
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $SIZE)
    INSERT INTO missions (id, agent, thread_id, run_id, owner, start_owner, start_key, start_status, status,
                          wants_runner, finished_at, deadline, fold, parent)
    SELECT format('%08x-0000-4000-8000-000000000000', n), 'job', 't' || ((n + 9) / 10), n, iif(n % 2, 'ada', ''), '', n,
           'planning', iif(n = 1, 'failed', iif(n % 10, 'completed', 'queued')),
           n % 10 = 0, iif(n % 10, n, NULL), iif(n % 10, NULL, 1e15), '',
           format('%08x-0000-4000-8000-000000000000', (n + 9) / 10) FROM numbers;
    UPDATE missions SET is_waiting = 1 WHERE key = 1;
    INSERT INTO log SELECT key, 1, 1, 0, '{}' || char(10) FROM missions;
    INSERT INTO receipts SELECT key, 'k', zeroblob(32), 1, 1 FROM missions;
    INSERT INTO answers SELECT key, CAST('q' AS BLOB), 1 FROM missions;
    INSERT INTO shares SELECT randomblob(32), key, 1e15 FROM missions;
    INSERT INTO threads (key, owner, thread_id, newest, agent, updated_at, starts)
    SELECT min(key), owner, thread_id, max(key), 'job', max(key), count(*) FROM missions GROUP BY owner, thread_id;
    INSERT INTO thread_messages SELECT key, 'm', '{}' FROM threads;
    INSERT INTO thread_links SELECT key, 'l', NULL, 'm', 2, '{}' FROM threads;";

fn steps_of_each_operation(size: u32) -> Vec<(String, u64)> {
    let folder = tempfile::tempdir().unwrap();
    let mut db = file::open(&folder.path().join("missions.db")).unwrap().writer;
    db.execute_batch(&SEED.replace("$SIZE", &size.to_string())).unwrap();
    let steps = Arc::new(AtomicU64::new(0));
    let counter = steps.clone();
    let count = move || {
        counter.fetch_add(1, Relaxed);
        false
    };
    db.progress_handler(1, Some(count)).unwrap();
    let mut counted = Vec::new();
    run_each_operation(&db, |name| counted.push((name.to_owned(), steps.swap(0, Relaxed))));
    counted
}

fn run_each_operation(db: &Connection, mut done: impl FnMut(&str)) {
    let (ada, lease) = ("ada".parse::<Owner>().unwrap(), Lease(2));
    let id: MissionId = "00000001-0000-4000-8000-000000000000".parse().unwrap();
    for scope in [Scope::All, Scope::Owner(ada.clone())] {
        for statuses in [vec![], vec![Status::Failed], vec![Status::Failed, Status::Aborted, Status::Paused]] {
            let any = MissionFilter { statuses, limit: 20, ..MissionFilter::default() };
            let mut filters = vec![
                MissionFilter { agent: Some("job".to_owned()), ..any.clone() },
                MissionFilter { owner: Some(ada.clone()), ..any.clone() },
                MissionFilter { thread_id: Some("t1".to_owned()), ..any.clone() },
                MissionFilter { cursor: Some(100), ..any.clone() },
                MissionFilter { waiting: true, ..any.clone() },
                MissionFilter { parent: Some(id), ..any.clone() },
            ];
            if scope.owner().is_none() {
                filters.push(MissionFilter { id_prefix: Some("0000000".to_owned()), ..any.clone() });
            }
            for filter in filters.into_iter().chain([any]) {
                assert!(!queries::list(db, &filter, &scope, lease).unwrap().is_empty());
                done(&format!("list {filter:?} for {:?}", scope.owner()));
            }
        }
        queries::get(db, id, &scope, lease).unwrap().unwrap();
        done("get");
        for agent in [None, Some("job".to_owned()), Some("none".to_owned())] {
            for cursor in [ThreadCursor::START, ThreadCursor { updated_ms: 500, position: 500 }] {
                threads::list(db, &ThreadFilter { agent: agent.clone(), cursor, limit: 20 }, &scope).unwrap();
                done(&format!("threads of {agent:?} for {:?}", scope.owner()));
            }
        }
    }
    for owner in [None, Some(ada.clone())] {
        queries::unfinished_on_thread(db, owner.as_ref(), "t1").unwrap();
        done("unfinished_on_thread");
        let thread = threads::find(db, owner.as_ref(), "t2").unwrap().unwrap();
        assert_eq!(threads::missions(db, thread.key, 0, 100).unwrap().len(), 5);
        threads::run(db, thread.key, "11").unwrap();
        assert_eq!(threads::sent_messages(db, thread.newest.id, &"l".to_owned()).unwrap(), ["{}"]);
        done("a thread's reads");
        assert!(!removal::delete_on_thread(db, owner.as_ref(), "t2").unwrap().is_empty());
        done("delete_on_thread");
        let [agent, thread_id, run_id] = ["job", "new", "new"].map(|text| Some(text.to_owned()));
        let mission = new_mission(&MissionSpec { agent, thread_id, run_id, owner, ..MissionSpec::blank() });
        let key = Some(IdempotencyKey::new("new", b""));
        updates::create(db, &NewMission { key, max_queued: u32::MAX, ..mission }).unwrap();
        done("create");
    }
    assert_eq!(queries::receipts(db, id, &["k".to_owned()]).unwrap().len(), 1);
    done("receipts");
    assert_eq!(queries::answers(db, id, vec!["q".to_owned()]).unwrap().len(), 1);
    done("answers");
    queries::owners_other_bytes(db, id).unwrap();
    done("owners_other_bytes");
    assert_eq!(queries::waiting_agents(db).unwrap(), ["job"]);
    done("waiting_agents");
    assert_eq!(queries::overdue(db, 10).unwrap(), []);
    done("overdue");
    assert_eq!(updates::claim(db, lease, "job", 2).unwrap().len(), 2);
    done("claim");
    let worker = WorkerId::from_column(7);
    assert!(roster::has_work(db, "job", 5).unwrap());
    assert_eq!(
        roster::claim(db, &Demand { worker, agent: "job".to_owned(), capacity: 2, max_running: 5 }).unwrap().len(),
        2
    );
    assert_eq!(roster::holdings(db, worker).unwrap().len(), 2);
    done("a worker's claim");
    updates::release_all(db).unwrap();
    done("release_all");
    updates::revoke_shares(db, id).unwrap();
    done("revoke_shares");
    removal::delete(db, id, &Scope::All).unwrap();
    done("delete");
    assert!(!removal::delete_owned(db, &ada).unwrap().is_empty());
    done("delete_owned");
    assert!(!removal::tidy(db, Some(Utc::now())).unwrap().deleted.is_empty());
    done("tidy");
}

#[test]
fn an_operation_costs_the_same_among_ten_times_the_missions() {
    let [few, many] = [1_000, 10_000].map(steps_of_each_operation);
    let grown: Vec<_> = few.iter().zip(&many).filter(|((_, few), (_, many))| *many > few + few / 10).collect();
    assert!(few.iter().all(|(_, steps)| *steps > 0));
    assert!(grown.is_empty(), "{grown:#?}");
}
