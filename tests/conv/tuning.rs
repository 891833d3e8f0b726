//! Tuning, and its files.

use std::fs;
use std::path::Path;

use clathra::conv::{Activation, Convolution, Math, Plan, Tuning};
use clathra::ndarray::Array4;
use clathra::{Base, Device, DeviceKind, Resident};

use crate::common::random::Random;
use crate::common::{Refusal, assert_refused, device};
use crate::implicit_gemm::has_matrix_plans;
use crate::winograd::is_winograd;

const SHAPE: [usize; 4] = [2, 4, 9, 9];
const KEY: &str =
    "conv float,float,float nchw input=2,4,9,9 filters=8,3,3 strides=1,1 pads=1,1,1,1 dilations=1,1 groups=1";
/// A layer whose first plan on a CPU is Winograd's, if the math allows it.
const WIDE_SHAPE: [usize; 4] = [2, 16, 32, 32];
const WIDE_KEY: &str =
    "conv float,float,float nchw input=2,16,32,32 filters=16,3,3 strides=1,1 pads=1,1,1,1 dilations=1,1 groups=1";

fn load(device: &Device, math: Math, weights: &Array4<f32>) -> Base<Resident<Convolution>> {
    Base::new(device, Convolution::new().pads([1; 4]).math(math)).unwrap().load(weights).unwrap()
}

fn narrow() -> Base<Resident<Convolution>> {
    load(device(), Math::Exact, &Array4::ones((8, 4, 3, 3)))
}

fn cpu() -> Device {
    let mut cpu = device().properties().clone();
    (cpu.kind, cpu.compute_units, cpu.vector_width_f32, cpu.local_memory_bytes) = (DeviceKind::Cpu, 2, 8, 48 << 10);
    device().imitate(&cpu).unwrap()
}

/// A line of version 1, as users have stored it.
fn line(device: &Device, key: &str, plan: &str) -> String {
    let own = device.properties();
    let [name, driver] = [own.name.clone(), format!("{} {}", own.platform, own.driver_version)]
        .map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    format!("{name}\t{driver}\t{key}\t{plan}\n")
}

fn file_of(lines: &str) -> String {
    format!("clathra tuning 1\n{lines}end\n")
}

fn stored(path: &Path, lines: &str) -> Tuning {
    fs::write(path, file_of(lines)).unwrap();
    Tuning::try_open(path).unwrap()
}

#[test]
fn a_tuned_choice_is_kept_in_a_file() {
    let (resident, folder) = (narrow(), tempfile::tempdir().unwrap());
    let path = folder.path().join("tuning.txt");
    let mut tuning = Tuning::try_open(&path).unwrap();
    let timed = resident.tune(SHAPE, &mut tuning).unwrap();
    let fewest = if has_matrix_plans() { 3 } else { 1 };
    assert!(timed.len() >= fewest && timed.is_sorted_by_key(|&(_, time)| time));
    tuning.save(&path).unwrap();
    assert_eq!((Tuning::open(&path), tuning.len()), (tuning.clone(), 1));
    assert_eq!(*resident.pin_tuned(SHAPE, &tuning).unwrap().plan(), timed[0].0);
}

#[test]
fn a_stored_choice_is_used_unless_it_is_stale_or_damaged() {
    let (resident, folder) = (narrow(), tempfile::tempdir().unwrap());
    let path = folder.path().join("tuning.txt");
    let stored = file_of(&line(device(), KEY, "direct"));
    let plan_from = |text: &str| {
        fs::write(&path, text).unwrap();
        *resident.pin_tuned(SHAPE, &Tuning::open(&path)).unwrap().plan()
    };
    assert_eq!([plan_from(&stored), plan_from(&stored.replace('\n', "\r\n"))], [Plan::Direct; 2]);
    let default = resident.plans(SHAPE).unwrap()[0];
    for (old, new) in
        [("tuning 1", "tuning 9"), ("end\n", ""), ("\tconv", "0\tconv"), ("direct", "tiles 0"), ("\td", " d")]
    {
        assert_eq!(plan_from(&stored.replace(old, new)), default, "{new}");
    }
}

#[test]
fn a_stored_winograd_plan_runs_only_with_fast_math() {
    let (cpu, folder) = (cpu(), tempfile::tempdir().unwrap());
    let (path, copy) = (folder.path().join("old.txt"), folder.path().join("copy.txt"));
    let [exact, fast] = [Math::Exact, Math::Fast].map(|math| load(&cpu, math, &Array4::ones((16, 16, 3, 3))));
    let lines = line(&cpu, WIDE_KEY, "winograd 8 2") + &line(&cpu, KEY, "direct");
    let tuning = stored(&path, &lines);
    assert_eq!(*exact.pin_tuned(WIDE_SHAPE, &tuning).unwrap().plan(), exact.plans(WIDE_SHAPE).unwrap()[0]);
    assert!(!exact.plans(WIDE_SHAPE).unwrap().iter().any(is_winograd));
    assert!(is_winograd(fast.pin_tuned(WIDE_SHAPE, &tuning).unwrap().plan()));
    tuning.save(&copy).unwrap();
    assert_eq!(fs::read_to_string(copy).unwrap(), file_of(&lines));

    // Fast math takes a choice of exact math only where it has nothing better.
    let narrow = load(&cpu, Math::Fast, &Array4::ones((8, 4, 3, 3)));
    assert_eq!(*narrow.pin_tuned(SHAPE, &tuning).unwrap().plan(), Plan::Direct);
    let tuning = stored(&path, &line(&cpu, WIDE_KEY, "direct"));
    assert!(is_winograd(fast.pin_tuned(WIDE_SHAPE, &tuning).unwrap().plan()));
}

#[test]
fn a_file_that_cannot_be_read_is_not_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plans.txt");
    let tuning = stored(&path, "a\tb\tc\td\n");
    for (content, cause) in [
        (&b"clathra tuning 2\nend\n"[..], "the file is `clathra tuning 2`"),
        (b"clathra tuning 1\na\tb\tc\td\n", "truncated"),
        (b"clathra tuning 1\n\na b c d\nend\n", "plans.txt:3: "),
        (b"Plans for the weekend\n", "begins with"),
        (b"\x93NUMPY", "UTF-8"),
    ] {
        fs::write(&path, content).unwrap();
        assert_refused(Tuning::try_open(&path), Refusal::Parse, &["plans.txt", cause]);
        assert_refused(Tuning::open(&path).save(&path), Refusal::Parse, &["plans.txt", cause, "another path"]);
        assert_refused(tuning.save(&path), Refusal::Parse, &[cause]);
        assert_eq!(fs::read(&path).unwrap(), content);
    }
    assert_refused(tuning.save(folder.path()), Refusal::Io, &["regular file"]);
    fs::write(&path, "").unwrap();
    tuning.save(&path).unwrap();
    assert_eq!((Tuning::open(&path), fs::read_dir(folder.path()).unwrap().count()), (tuning, 1));
}

#[test]
fn concurrent_saves_keep_each_others_choices() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("plans.txt");
    stored(path, "first\tb\tc\td\n");
    std::thread::scope(|scope| {
        for writer in 0..6 {
            let own = folder.path().join(writer.to_string());
            scope.spawn(move || {
                for layer in 0..10 {
                    stored(&own, &format!("{writer}\tb\t{layer}\td\n")).save(path).unwrap();
                    assert!(Tuning::try_open(path).unwrap().len() > layer + 1);
                }
            });
        }
    });
    assert_eq!(Tuning::open(path).len(), 61);
}

#[test]
fn a_choice_that_was_only_read_does_not_replace_a_newer_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plans.txt");
    let stale = stored(&path, &line(device(), KEY, "stale"));
    let mut tuned = stale.clone();
    narrow().tune(SHAPE, &mut tuned).unwrap();
    tuned.save(&path).unwrap();
    stale.save(&path).unwrap();
    assert!(Tuning::open(&path) == tuned && tuned != stale);
}

#[cfg(unix)]
#[test]
fn a_save_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [path, link, other] = ["plans.txt", "link.txt", "other.txt"].map(|name| folder.path().join(name));
    stored(&path, "a\tb\tc\td\n");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o664)).unwrap();
    symlink(&path, &link).unwrap();
    stored(&other, "e\tb\tc\td\n").save(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!((Tuning::open(&path).len(), fs::metadata(&path).unwrap().permissions().mode() & 0o777), (2, 0o664));
}

/// The test starts itself again under a limit on the size of files, which stands in for a full disk.
#[cfg(unix)]
#[test]
fn a_failed_save_leaves_the_file_as_it_was() {
    if let Some(path) = std::env::var_os("CLATHRA_TEST_FULL_FILE") {
        return assert_refused(Tuning::open(&path).save(&path), Refusal::Io, &["plans.txt", "too large"]);
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plans.txt");
    let tuning = stored(&path, "a\tb\tc\td\n");
    let child = std::process::Command::new("sh")
        .args(["-c", "trap '' XFSZ; ulimit -f 0; exec \"$0\" a_failed_save_leaves"])
        .arg(std::env::current_exe().unwrap())
        .env("CLATHRA_TEST_FULL_FILE", &path)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&child.stdout).contains("ok. 1 passed"), "{child:?}");
    assert_eq!((Tuning::open(&path), fs::read_dir(folder.path()).unwrap().count()), (tuning, 1));
}

#[test]
#[ignore = "for make test-all"]
fn a_plan_that_was_found_wrong_cannot_be_pinned() {
    // A plain sum copies the input times this weight, but Winograd's transform overflows.
    let weights = Array4::from_shape_fn((16, 16, 3, 3), |(k, c, r, s)| if (k, r, s) == (c, 0, 0) { 3e38 } else { 0.0 });
    let (cpu, folder) = (cpu(), tempfile::tempdir().unwrap());
    let (resident, path) = (load(&cpu, Math::Fast, &weights), folder.path().join("plans.txt"));
    let (wrong, mut tuning) = (resident.plans(WIDE_SHAPE).unwrap()[0], Tuning::new());
    let timed = resident.tune(WIDE_SHAPE, &mut tuning).unwrap();
    assert!(is_winograd(&wrong) && !timed.is_empty() && timed.iter().all(|&(plan, _)| plan != wrong));
    assert!(!resident.plans(WIDE_SHAPE).unwrap().contains(&wrong));
    assert_refused(resident.pin_with(WIDE_SHAPE, wrong), Refusal::Unsupported, &["wrong results"]);
    let output = resident.run(&Array4::ones(WIDE_SHAPE)).unwrap().to_host().unwrap();
    assert_eq!(output[[1, 5, 9, 9]], 3e38);

    // Another process, which finds no usable choice in the file, must not fall back on the wrong plan either.
    tuning.save(&path).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    let tuning = stored(&path, &format!("{}\n", text.lines().find(|line| line.contains("\twrong conv")).unwrap()));
    assert_ne!(*load(&cpu, Math::Fast, &weights).pin_tuned(WIDE_SHAPE, &tuning).unwrap().plan(), wrong);
}

#[test]
#[ignore = "for make test-all"]
fn a_narrow_clamp_makes_no_plan_look_wrong() {
    let mut random = Random(1);
    let weights = Array4::from_shape_simple_fn((16, 16, 3, 3), || random.uniform(-1.0, 1.0) as f32);
    let plain = load(&cpu(), Math::Fast, &weights);
    let clamped = plain.with_settings(plain.settings().activation(Activation::Clamp(0.0, 0.01))).unwrap();
    let plans = clamped.plans(WIDE_SHAPE).unwrap();
    clamped.tune(WIDE_SHAPE, &mut Tuning::new()).unwrap();
    assert_eq!(clamped.plans(WIDE_SHAPE).unwrap(), plans);
}
