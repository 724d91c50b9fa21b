//! Tests of each budget by itself, with no guest and no clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::*;
use crate::config::tests::load;

const MIB: usize = 1 << 20;

fn budgets(config: &str) -> Budgets {
    let budgets = Budgets::default();
    budgets.configure(&load(&format!("limits.hostMemory = 4GiB\n{config}"), &[]).unwrap());
    budgets
}

/// Stands for a guest, whose instance is only its share.
#[derive(Default)]
struct Slot(Mutex<Option<MemoryShare>>);

impl InstanceSlot for Slot {
    fn drop_instance(&self) -> bool {
        let share = self.0.lock().take();
        share.is_some()
    }
}

fn in_call(budgets: &Budgets, team: &str, mebibytes: usize) -> Result<MemoryShare, OutOfMemory> {
    let mut share = budgets.memory.for_instance(Some(team), std::sync::Weak::<Slot>::new());
    share.grow(mebibytes * MIB, 1).map(|()| share)
}

fn idle(budgets: &Budgets, team: &str, mebibytes: usize) -> Arc<Slot> {
    let slot = Arc::<Slot>::default();
    let weak = Arc::downgrade(&slot);
    let mut share = budgets.memory.for_instance(Some(team), weak);
    share.grow(mebibytes * MIB, 1).unwrap();
    share.end_call();
    *slot.0.lock() = Some(share);
    slot
}

fn are_kept<const N: usize>(slots: [&Arc<Slot>; N]) -> [bool; N] {
    slots.map(|slot| slot.0.lock().is_some())
}

#[test]
fn the_idle_instances_of_the_team_that_has_most_go_first() {
    let budgets = budgets("limits.totalMemory = 100MiB\nteams { a {}, b {} }");
    let [small, large, of_b] = [("a", 10), ("a", 50), ("b", 35)].map(|(team, size)| idle(&budgets, team, size));

    let _call = in_call(&budgets, "b", 20).unwrap();
    assert_eq!(are_kept([&small, &large, &of_b]), [true, false, true]);
}

#[test]
fn a_team_past_its_memory_loses_only_its_own_instances_and_hears_which_budget() {
    let budgets = budgets("teams { a.limits.totalMemory = 50MiB, b {} }");
    let [own, other] = [("a", 30), ("b", 90)].map(|(team, size)| idle(&budgets, team, size));

    let too_large = in_call(&budgets, "a", 51).err().unwrap();
    assert!(too_large.to_string().ends_with("(teams.a.limits.totalMemory)") && !too_large.gave_way, "{too_large}");
    assert_eq!(are_kept([&own, &other]), [true, true]);

    let _call = in_call(&budgets, "a", 30).unwrap();
    assert_eq!(are_kept([&own, &other]), [false, true]);
}

#[test]
fn the_largest_call_gives_way_unless_it_has_priority() {
    let budgets = budgets("teams.a.limits.totalMemory = 100MiB");
    let smaller = in_call(&budgets, "a", 40).unwrap();
    assert!(in_call(&budgets, "a", 70).err().unwrap().gave_way);

    std::thread::scope(|scope| {
        scope.spawn(move || {
            while smaller.check().is_ok() {
                std::thread::yield_now();
            }
            assert!(smaller.check().unwrap_err().gave_way && !smaller.end_call());
        });
        let mut again = in_call(&budgets, "a", 0).unwrap();
        again.begin_call(true);
        again.grow(70 * MIB, 0).unwrap();
    });
}

#[test]
fn a_budget_that_shrinks_drops_idle_instances_at_once() {
    let budgets = budgets("teams.a {}");
    let slots = [30, 20].map(|size| idle(&budgets, "a", size));
    budgets.configure(&load("teams.a.limits.totalMemory = 25MiB", &[]).unwrap());
    assert_eq!(are_kept(slots.each_ref()), [false, true]);
}

#[test]
fn one_team_cannot_take_the_room_that_is_kept_for_the_others() {
    let budgets = budgets("limits.applications = 12\nteams { a {}, b.limits.applications = 1 }");
    let one = Need { applications: 1, bytes: 0 };
    let reserve = |team, replaces| budgets.room.reserve(team, one, replaces);

    let of_a: Vec<_> = std::iter::from_fn(|| reserve(Some("a"), None).ok()).collect();
    assert_eq!(of_a.len(), 8);
    assert!(reserve(Some("a"), None).err().unwrap().to_string().ends_with("(limits.applications)"));
    assert!(reserve(Some("a"), of_a.first()).is_ok());

    let _of_b = reserve(Some("b"), None).unwrap();
    assert!(reserve(Some("b"), None).err().unwrap().to_string().ends_with("(teams.b.limits.applications)"));
    assert!(reserve(None, None).is_ok());
}

#[test]
fn reservations_and_guests_together_stay_within_the_hosts_memory() {
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..200 {
        let host = random.usize(64..2048);
        let budgets =
            budgets(&format!("limits {{ hostMemory = {host}MiB, totalMemory = {}MiB }}", random.usize(1..4096)));
        let step = Need::of_bytes(random.usize(1..40) * MIB);
        let reserved: Vec<_> = std::iter::from_fn(|| budgets.room.reserve(None, step, None).ok()).collect();

        let allowances = budgets.allowances.get();
        let for_guests = allowances.guest_memory(reserved.len() * step.bytes);
        assert!(reserved.len() * step.bytes + for_guests <= host * MIB - (112 * MIB).min(host * MIB / 4));
        assert!(for_guests >= allowances.host.total_memory.unwrap().min(host * MIB / 4));
    }
}

#[test]
fn only_a_table_that_grows_passes_the_budget_on_state_and_closed_ones_go_first() {
    let budgets = budgets("teams { a.limits.state = 100, b {} }");
    let deleted = Arc::new(AtomicUsize::new(0));
    let open = |team, name: &str| {
        let deleted = deleted.clone();
        budgets.state.open(Some(team), name.into(), move || _ = deleted.fetch_add(1, SeqCst))
    };
    open("a", "closed").set(60).unwrap();
    open("b", "closed-of-b").set(1000).unwrap();
    let (steady, growing) = (open("a", "steady"), open("a", "growing"));
    assert!(steady.is_limited() && !open("b", "other").is_limited());

    steady.set(40).unwrap();
    assert_eq!(deleted.load(SeqCst), 0);
    growing.set(60).unwrap();
    assert_eq!(deleted.load(SeqCst), 1);
    assert!(growing.set(61).unwrap_err().to_string().ends_with("(teams.a.limits.state)"));
    steady.set(40).unwrap();
}

/// Plays teams that would each use so many cores, and gives what each gets on average. Its time is not the clock's.
fn cores_used(config: &str, available: f64, wanted: &[(&str, f64)]) -> Vec<f64> {
    const STEP: Duration = Duration::from_millis(100);
    const STEPS: usize = 300;
    let budgets = budgets(config);
    let allowances = budgets.allowances.get();
    let gates: Vec<_> = wanted.iter().map(|(team, _)| budgets.cpu.gate(Some(team))).collect();
    budgets.cpu.set_quotas(&allowances, available, &BTreeMap::new(), STEP, Instant::now());

    let mut totals = vec![0.0; wanted.len()];
    for _ in 0..STEPS {
        let mut used = BTreeMap::new();
        let mut turns = Vec::new();
        for (index, &(team, cores)) in wanted.iter().enumerate().filter(|(_, (_, cores))| *cores > 0.0) {
            let turn = turns.push_mut(gates[index].queue());
            if turn.wait(Duration::ZERO) {
                totals[index] += cores / STEPS as f64;
                used.insert(Some(team.to_owned()), STEP.mul_f64(cores));
            }
        }
        budgets.cpu.set_quotas(&allowances, available, &used, STEP, Instant::now());
    }
    totals
}

#[test]
fn teams_are_held_to_their_limits_and_to_equal_shares_and_an_idle_share_is_lent() {
    let shared = "limits.cpu = 1\nteams { a {}, b {} }";
    for (config, available, wanted, expected) in [
        ("teams { a.limits.cpu = 0.25, b {} }", 1.0, [("a", 1.0), ("b", 0.0)], [0.25, 0.0]),
        (shared, 1.0, [("a", 1.0), ("b", 3.0)], [0.5, 0.5]),
        (shared, 1.0, [("a", 0.0), ("b", 3.0)], [0.0, 1.0]),
        (shared, 1.0, [("a", 0.2), ("b", 3.0)], [0.2, 0.75]),
        (shared, 0.7, [("a", 1.0), ("b", 3.0)], [0.35, 0.35]),
        (shared, 0.1, [("a", 1.0), ("b", 3.0)], [0.25, 0.25]),
        (shared, 0.1, [("a", 0.0), ("b", 3.0)], [0.0, 1.0]),
    ] {
        let used = cores_used(config, available, &wanted);
        assert!(
            used.iter().zip(expected).all(|(used, expected)| (used - expected).abs() < 0.05),
            "{wanted:?} get {used:?}"
        );
    }
}

#[test]
fn a_crowded_team_has_no_more_turns_at_once_than_cores() {
    let budgets = budgets("teams.a.limits.cpu = 1");
    let (gate, allowances) = (budgets.cpu.gate(Some("a")), budgets.allowances.get());
    let second = Duration::from_secs(1);
    for _ in 0..2 {
        budgets.cpu.set_quotas(&allowances, 1.0, &[(Some("a".into()), second)].into(), second, Instant::now());
    }

    let mut first = gate.queue();
    assert!(first.wait(Duration::ZERO));
    let mut next = gate.queue();
    assert!(!next.wait(Duration::ZERO));
    drop(first);
    assert!(next.wait(Duration::ZERO));
}

#[test]
fn a_team_that_gets_no_core_during_its_turns_counts_as_wanting_more_than_it_uses() {
    let gate = budgets("teams.a {}").cpu.gate(Some("a"));
    gate.set_quota(true, None);
    let second = Duration::from_secs(1);
    let wanted = || gate.charge(second / 5, second, Instant::now()).unwrap_or_default();
    gate.note_work();
    assert!(wanted() < 0.2);

    let mut turn = gate.queue();
    assert!(turn.wait(Duration::ZERO));
    std::thread::sleep(second / 10);
    drop(turn);
    assert!(wanted() > 1.0);
}
