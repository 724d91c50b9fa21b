//! Divides cores among teams: each gets an equal share, and what one does not want goes to the others.

/// The cores that one team may use, if the other teams want these.
pub fn fair_share(cores: f64, wanted_by_others: &[f64]) -> f64 {
    let mut wanted = wanted_by_others.to_vec();
    wanted.sort_by(f64::total_cmp);

    let mut left = cores;
    for (index, &smallest) in wanted.iter().enumerate() {
        let equal_share = left / (wanted.len() - index + 1) as f64;
        if smallest >= equal_share {
            return equal_share;
        }
        left -= smallest;
    }
    left
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busy_teams_get_equal_shares_and_an_idle_share_is_lent() {
        assert_eq!(fair_share(4.0, &[]), 4.0);
        assert_eq!(fair_share(4.0, &[f64::INFINITY]), 2.0);
        assert_eq!(fair_share(4.0, &[0.5]), 3.5);
        assert_eq!(fair_share(4.0, &[f64::INFINITY, 1.0]), 1.5);
    }

    #[test]
    fn what_the_teams_take_adds_up_to_the_cores_or_to_all_that_they_want() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..1000 {
            let cores = 1.0 + 15.0 * random.f64();
            let wanted: Vec<_> = (0..random.usize(1..8)).map(|_| 8.0 * random.f64().powi(2)).collect();
            let mut taken = 0.0;
            for (team, own) in wanted.iter().enumerate() {
                let share = fair_share(cores, &[&wanted[..team], &wanted[team + 1..]].concat());
                assert!(share >= cores / wanted.len() as f64 - 1e-9, "{share} of {cores} for {wanted:?}");
                taken += own.min(share);
            }
            let expected = cores.min(wanted.iter().sum());
            assert!((taken - expected).abs() < 1e-9, "{taken} of {cores} for {wanted:?}");
        }
    }
}
