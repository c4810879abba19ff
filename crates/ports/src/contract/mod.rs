//! The suite that defines a store. Run it with [`store_contract!`](crate::store_contract).
#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

mod chain;
mod policy;
mod record;

pub use chain::*;
pub use policy::*;
pub use record::*;
use toolgate_domain::{Actor, Plan, Planned, Refusal, ScopePath, World};

use crate::{Clock, Commit, Store, SystemClock};

/// Makes a test of each case. `$run` is an async function that gives its argument, an async
/// closure, a prepared and empty store.
#[macro_export]
macro_rules! store_contract {
    ($run:ident $(, #[$attribute:meta])?) => {
        $crate::store_contract! { @cases $run [$(#[$attribute])?]
            every_kind_of_change_loads_back
            deleting_a_scope_takes_all_below_it_and_keeps_the_audit_trail
            a_stale_plan_writes_nothing
            racing_writers_lose_nothing
            a_load_never_pairs_rules_with_another_revision
            catching_up_equals_loading
            a_large_commit_loads_back
            audit_events_filter_and_page
            sessions_load_back
            stale_entries_are_not_written
            a_receipt_alone_is_as_fresh_as_any_entry
            one_of_racing_session_writes_wins
            receipts_are_kept_once_and_filter_and_page
            erasing_takes_only_the_chosen_arguments
            approval_requests_last_until_answered_or_expired
            a_racing_reader_of_the_log_misses_nothing
            a_checkpoint_is_added_once
            receipts_are_counted_once
            what_has_ended_is_swept_and_numbers_go_on
            sightings_are_merged_and_bounded_for_each_user
        }
    };
    (@cases $run:ident [$(#[$attribute:meta])?] $case:ident $($rest:ident)*) => {
        #[tokio::test(flavor = "multi_thread")]
        $(#[$attribute])?
        async fn $case() {
            $run(async |store| $crate::contract::$case(store).await).await;
        }
        $crate::store_contract! { @cases $run [$(#[$attribute])?] $($rest)* }
    };
    (@cases $run:ident [$(#[$attribute:meta])?]) => {};
}

fn path(text: &str) -> ScopePath {
    text.parse().unwrap()
}

fn plan(world: &World, edit: impl FnOnce(&mut Plan) -> Result<(), Refusal>) -> Planned {
    let mut plan = Plan::new(world, Actor::Operator, SystemClock.now());
    edit(&mut plan).unwrap();
    plan.finish().unwrap()
}

/// Commits an edit and checks that the store then holds exactly what the plan says.
async fn commit(store: &dyn Store, edit: impl FnOnce(&mut Plan) -> Result<(), Refusal>) -> World {
    let planned = plan(&store.load().await.unwrap(), edit);
    assert_eq!(store.commit(&planned).await.unwrap(), Commit::Done);
    let loaded = store.load().await.unwrap();
    assert_eq!(loaded.revision, planned.world.revision);
    assert_eq!(loaded.contents(), planned.world.contents());
    loaded
}
