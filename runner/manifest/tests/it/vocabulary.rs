//! Quantities, index sets, selectors and the other small values.

use std::collections::BTreeSet;

use proptest::prelude::*;
use runner_manifest::{Digest, Expansion, IndexSet, LabelSelector, Quantity, Reason, Resources};

use crate::support::seeded;

fn quantity(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn quantities_take_kubernetes_canonical_form() {
    for (written, canonical) in [
        ("0.5", "500m"),
        ("1000m", "1"),
        ("1500", "1500"),
        ("2000", "2k"),
        ("1.5Gi", "1536Mi"),
        ("1024Mi", "1Gi"),
        ("0.5Ki", "512"),
        ("0.1Ki", "102400m"),
        ("12e5", "1200e3"),
        ("0Gi", "0"),
        ("-1.5", "-1500m"),
        ("1e-99", "1e-9"),
        ("100Ei", "9223372036854775807"),
        ("1e2147483647", "9223372036854775807"),
    ] {
        assert_eq!(quantity(written).to_string(), canonical, "{written}");
    }
    assert_eq!(Resources::new(250, 512 << 20).to_string(), "250m CPU, 512Mi memory");
    assert_eq!(Resources::new(2000, 100_000_000).to_string(), "2 CPU, 100M memory");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_quantity_is_its_number_times_its_suffix(thousandths in 0..8_000_000_u64, step in 0..5_u32) {
        let number = format!("{}.{:03}", thousandths / 1000, thousandths % 1000);
        let suffixes = [(1000_u64, ["", "k", "M", "G", "T"]), (1024, ["", "Ki", "Mi", "Gi", "Ti"]), (1000, ["e0", "e3", "E6", "e+9", "e12"])];
        for (base, suffixes) in suffixes {
            let amount = quantity(&format!("{number}{}", suffixes[step as usize]));
            prop_assert_eq!(amount.millis(), thousandths * base.pow(step));
            prop_assert_eq!(amount.units(), amount.millis().div_ceil(1000));
        }
    }

    #[test]
    fn a_quantity_prints_as_text_that_reads_back(text in "[+-]?[0-9]{1,25}(\\.[0-9]{0,25})?([numkMGTPE]|[KMGTPE]i|e-?[0-9]{1,3})?") {
        let amount = quantity(&text);
        prop_assert_eq!(quantity(&amount.to_string()), amount);
    }

    #[test]
    fn any_text_is_a_quantity_or_gets_a_hint(text in "[-+.0-9eEikKMGb é]{0,8}") {
        if let Err(error) = text.parse::<Quantity>() {
            for suggestion in error.hint().split('`').skip(1).step_by(2) {
                prop_assert!(suggestion.parse::<Quantity>().is_ok(), "{}", error);
            }
        }
    }

    #[test]
    fn an_index_set_behaves_as_a_set(
        base in prop_oneof![Just(0), Just(u32::MAX - 39)],
        steps in prop::collection::vec((0..8, 0..40_u32, 0..40_u32), 0..60),
    ) {
        let (mut set, mut model) = (IndexSet::new(), BTreeSet::new());
        for (action, a, b) in steps {
            let (a, b) = (base + a, base + b);
            match action {
                0..3 => prop_assert_eq!(set.insert(a), model.insert(a)),
                3 | 4 => prop_assert_eq!(set.remove(a), model.remove(&a)),
                5 => prop_assert_eq!(set.pop_first(), model.pop_first()),
                6 => {
                    set.insert_range(a..=b);
                    model.extend(a..=b);
                }
                _ => {
                    set.truncate(a);
                    model.split_off(&a);
                }
            }
            prop_assert!(set.iter().eq(model.iter().copied()));
            prop_assert_eq!(set.len() as usize, model.len());
            prop_assert_eq!(set.contains(b), model.contains(&b));
            prop_assert_eq!(set.next_present(b), model.range(b..).next().copied());
            prop_assert_eq!(set.next_absent(b), (b..u32::MAX).find(|it| !model.contains(it)).unwrap_or(u32::MAX));
            let runs = model.iter().filter(|it| it.checked_sub(1).is_none_or(|it| !model.contains(&it)));
            prop_assert_eq!(set.ranges().len(), runs.count());
            prop_assert_eq!(&set.to_string().parse::<IndexSet>()?, &set);
        }
    }
}

#[test]
fn index_lists_use_a_range_for_three_or_more() {
    assert_eq!(IndexSet::from_iter([8, 0, 1, 3, 5, 4]).to_string(), "0,1,3-5,8");
}

#[test]
fn references_expand_as_in_kubernetes() {
    for (text, filled) in [
        ("$(A)-$(A)", "$(B)-$(B)"),
        ("$(C) $() $A $", "$(C) $() $A $"),
        ("$$(A) $$$(B) $$$$", "$(A) $b $$"),
        ("$(A $(B)) $(B", "$(A $(B)) $(B"),
        ("é$(B)$($$", "éb$($"),
    ] {
        let variables = [("A", "$(B)"), ("B", "b")];
        let lookup = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1);
        assert_eq!(Expansion::parse(text).fill(lookup), filled);
    }
}

#[test]
fn selectors_parse_match_and_print() {
    let labels = [("app".into(), "pi".into()), ("tier".into(), String::new())].into();
    for (text, matches) in [
        ("", true),
        ("app=pi, tier==", true),
        ("app=pi,app=e", false),
        ("app!=pi", false),
        ("other!=pi", true),
        ("app in (e, pi),tier", true),
        ("app notin (e,pi)", false),
        ("!other,app", true),
        ("!tier", false),
    ] {
        let selector: LabelSelector = text.parse().unwrap();
        assert_eq!(selector.matches(&labels), matches, "{text}");
        assert_eq!(selector.to_string().parse(), Ok(selector));
    }
    for text in ["a b", "=b", "a in (b", "a on (b)", "a=b,", "a=b=c"] {
        assert!(text.parse::<LabelSelector>().is_err(), "{text}");
    }
}

#[test]
fn shared_values_cross_a_binary_format() {
    let values =
        (Digest::of(b"abc"), Reason::Trap, IndexSet::from_iter([1, 2, 3]), quantity("1Gi"));
    assert!(values.0.to_string().starts_with("sha256:ba7816bf"));
    assert_eq!(values.0.to_string().parse(), Ok(values.0));
    let bytes = postcard::to_stdvec(&values).unwrap();
    assert_eq!(bytes.len(), 32 + 1 + 4 + 4);
    assert_eq!(postcard::from_bytes(&bytes), Ok(values));
}
