//! The farm client against the specification's rarer paths, and against farms that break it.

use std::collections::HashSet;
use std::fs;
use std::time::Instant;

use bazel_remote_apis::build::bazel::remote::execution::v2::ServerCapabilities;
use bazel_remote_apis::build::bazel::remote::execution::v2::execution_stage::Value::{Executing, Queued};
use fatcc_remote::{FarmConnection, RemoteAction, RemoteInput, RemoteOutcome, RemoteResult};
use tempfile::TempDir;
use tonic::Code;

use crate::fake_farm::{FakeFarm, Step, name_of};
use crate::{Run, fails, farm, in_parallel, input, noise, server_at};

const BATCH_LIMIT: i64 = 1000;
const SMALL: usize = 300;
const LARGE: usize = 600_000;

struct Setup {
    fake: FakeFarm,
    farm: FarmConnection,
    folder: TempDir,
}

impl Setup {
    fn new(options: &str, script: impl IntoIterator<Item = Step>) -> Self {
        let fake = FakeFarm::start(BATCH_LIMIT);
        fake.state().script.extend(script);
        Self { farm: farm(&format!("{}&{options}", fake.url)), fake, folder: tempfile::tempdir().unwrap() }
    }

    fn input(&self, path: &str, size: usize) -> RemoteInput {
        let source = self.folder.path().join(size.to_string());
        fs::write(&source, noise(size)).unwrap();
        input(path, &source)
    }

    fn action(&self, size: usize) -> RemoteAction {
        let inputs = vec![self.input("in", size)];
        RemoteAction {
            arguments: vec!["copy".into()],
            inputs,
            outputs: vec!["out".into()],
            environment: vec![],
        }
    }

    fn run(&self, size: usize) -> RemoteResult<RemoteOutcome> {
        self.farm.run(&self.action(size))
    }

    #[track_caller]
    fn succeeds(&self, size: usize) {
        let outcome = self.run(size).unwrap();
        assert_eq!((outcome.exit_code, &outcome.stderr[..]), (0, &b"a warning"[..]));
        assert!(outcome.outputs == [("out".into(), noise(size))]);
    }

    fn submissions(&self) -> (usize, usize) {
        (self.fake.count("Execute"), self.fake.count("WaitExecution"))
    }
}

#[test]
fn batches_keep_to_the_limit_and_larger_blobs_are_streamed() {
    let setup = Setup::new("", []);
    let mut action = setup.action(LARGE);
    action.inputs.extend((1..30).map(|n| setup.input(&format!("file{n}"), 37 * n)));
    assert!(setup.farm.run(&action).unwrap().outputs[0].1 == noise(LARGE));
    assert!(setup.fake.count("BatchUpdateBlobs") > 5 && setup.fake.count("Write") > 1);
    assert_eq!(setup.fake.count("Read"), 1);
    (890..910).for_each(|size| setup.succeeds(size));
}

#[test]
fn a_limit_that_a_farm_does_not_state_is_assumed_or_learned() {
    for (limit, refusals) in [(2 << 20, false), (500_000, true)] {
        let setup = Setup::new("", []);
        setup.fake.state().capabilities.cache_capabilities.as_mut().unwrap().max_batch_total_size_bytes = 0;
        setup.fake.state().largest_message = Some(limit);
        let batches = |first_size: usize| {
            let (before, mut action) =
                (setup.fake.count("BatchUpdateBlobs"), setup.action(LARGE + first_size));
            action.inputs.extend((0..20).map(|n| setup.input(&format!("file{n}"), 200_000 + first_size + n)));
            assert!(setup.farm.run(&action).unwrap().outputs[0].1 == noise(LARGE + first_size));
            setup.fake.count("BatchUpdateBlobs") - before
        };
        let (first, second) = (batches(0), batches(100));
        assert_eq!(first > second, refusals, "{first} batches, and then {second}");
    }
}

#[test]
fn a_pause_that_the_farm_asks_for_is_kept_unless_it_is_long() {
    let started = Instant::now();
    Setup::new("", [Step::Defer(1)]).succeeds(SMALL);
    assert!(started.elapsed().as_secs() >= 1);
    let setup = Setup::new("", [Step::Defer(100)]);
    fails(setup.run(SMALL), "busy");
    assert_eq!(setup.submissions(), (1, 0));
}

#[test]
fn a_known_result_is_fetched_without_sending_anything() {
    let setup = Setup::new("", []);
    setup.fake.state().remembers = true;
    assert!(setup.farm.cached(&setup.action(SMALL)).unwrap().is_none());
    assert!(setup.fake.state().uploads.is_empty());
    setup.succeeds(SMALL);
    setup.fake.state().calls.clear();
    let outcome = farm(&setup.fake.url).run(&setup.action(SMALL)).unwrap();
    assert!(outcome.outputs[0].1 == noise(SMALL));
    assert_eq!(setup.fake.state().calls, ["GetCapabilities", "GetActionResult", "BatchReadBlobs"]);
}

#[test]
fn a_shared_blob_is_uploaded_once() {
    let setup = Setup::new("", []);
    let tool = setup.input("tool", LARGE);
    let actions = Vec::from_iter((0..8).map(|index| {
        let mut action = setup.action(SMALL + index);
        action.inputs.push(tool.clone());
        action
    }));
    in_parallel(8, |index| setup.farm.run(&actions[index]).unwrap());
    farm(&setup.fake.url).run(&actions[0]).unwrap();
    let uploads = setup.fake.state().uploads.clone();
    assert_eq!(HashSet::<&String>::from_iter(&uploads).len(), uploads.len());
    assert_eq!(setup.fake.count("GetCapabilities"), 2);
}

#[test]
fn requests_carry_the_settings_in_canonical_form() {
    let setup = Setup::new("", []);
    let options =
        "platform.pool=big&platform.image=docker://a@sha256:1&header.X-Team=a+b%20c&action-timeout=90";
    let variables = [("FATCC_REMOTE_EXEC_HEADERS", "authorization=Bearer a%2Cb==, x-other=2")];
    let farm =
        FarmConnection::open(&server_at(&format!("{}&{options}", setup.fake.url), &variables)).unwrap();
    let mut action = setup.action(SMALL);
    action.inputs.push(setup.input("a", 1));
    action.environment = vec![("B".into(), "1".into()), ("A".into(), "2".into())];
    farm.run(&action).unwrap();
    action.inputs.reverse();
    action.environment.reverse();
    farm.run(&action).unwrap();

    let state = setup.fake.state();
    assert_eq!(state.executions[0], state.executions[1]);
    let (_, action, command) = &state.executions[0];
    let platform = action.platform.iter().flat_map(|platform| &platform.properties);
    assert!(platform.map(|p| (&*p.name, &*p.value)).eq([("image", "docker://a@sha256:1"), ("pool", "big")]));
    assert!(command.environment_variables.iter().map(|variable| &variable.name).eq(["A", "B"]));
    assert_eq!((action.timeout.unwrap().seconds, &command.output_paths[..]), (90, &["out".to_owned()][..]));
    for (name, value) in [("x-team", "a+b c"), ("authorization", "Bearer a,b=="), ("x-other", "2")] {
        assert_eq!(state.headers.get(name).unwrap(), value);
    }
    assert!(state.headers.get_bin("build.bazel.remote.execution.v2.requestmetadata-bin").is_some());
}

#[test]
#[allow(deprecated, reason = "the old fields are the subject")]
fn version_2_0_gets_its_own_fields() {
    let setup = Setup::new("platform.pool=big", []);
    setup.fake.state().capabilities.high_api_version.as_mut().unwrap().minor = 0;
    setup.succeeds(SMALL);
    let command = &setup.fake.state().executions[0].2;
    assert!(command.output_files == ["out"] && command.output_paths.is_empty() && command.platform.is_some());
}

#[test]
fn an_unsuitable_farm_is_refused() {
    let refused = |change: fn(&mut ServerCapabilities), expected| {
        let setup = Setup::new("", []);
        change(&mut setup.fake.state().capabilities);
        fails(setup.run(SMALL), expected);
        assert!(setup.fake.state().uploads.is_empty());
    };
    refused(|farm| farm.execution_capabilities = None, "does not execute");
    refused(|farm| farm.execution_capabilities.as_mut().unwrap().digest_functions = vec![9], "SHA-256");
    refused(|farm| farm.low_api_version.as_mut().unwrap().major = 3, "version 2");
    refused(|farm| farm.cache_capabilities.as_mut().unwrap().max_cas_blob_size_bytes = 200, "at most 200");
}

#[test]
fn wrong_bytes_are_refused_however_they_come() {
    for (size, inlines) in [(SMALL, false), (LARGE, false), (SMALL, true)] {
        let setup = Setup::new("", []);
        setup.fake.state().inlines = inlines;
        setup.succeeds(size);
        assert_eq!(setup.fake.count("BatchReadBlobs") + setup.fake.count("Read"), usize::from(!inlines));
        setup.fake.state().corrupts = true;
        fails(setup.run(size), "do not match their digest");
    }
}

#[test]
fn evicted_inputs_are_sent_again() {
    let setup = Setup::new("", []);
    setup.succeeds(LARGE);
    setup.fake.state().blobs.clear();
    setup.succeeds(LARGE);
    assert_eq!(setup.submissions(), (3, 0));

    setup.fake.state().blobs.remove(&name_of(&noise(LARGE)));
    setup.fake.state().claims_to_have_all = true;
    setup.succeeds(LARGE);
    assert_eq!(setup.fake.count("Write"), 3);
}

#[test]
fn a_lost_output_or_a_cached_failure_is_run_again_past_the_cache() {
    for (step, size) in
        [(Step::FinishAndEvict, SMALL), (Step::FinishAndEvict, LARGE), (Step::CachedFailure, SMALL)]
    {
        let setup = Setup::new("", [step]);
        setup.succeeds(size);
        assert!(setup.fake.state().executions.last().unwrap().0.skip_cache_lookup);
    }
}

#[test]
fn a_broken_stream_is_resumed_and_a_lost_operation_is_submitted_again() {
    for (script, submissions) in [
        (vec![Step::Break, Step::Refuse(Code::Unavailable, ""), Step::Break], (1, 3)),
        (vec![Step::Break, Step::Refuse(Code::NotFound, "")], (2, 1)),
        (vec![Step::Refuse(Code::Unavailable, "")], (2, 0)),
        (vec![Step::Conclude(Code::Unavailable)], (2, 0)),
    ] {
        let setup = Setup::new("", script);
        setup.succeeds(SMALL);
        assert_eq!(setup.submissions(), submissions);
    }
}

#[test]
fn a_farm_that_keeps_failing_is_given_up_on() {
    for (step, expected) in [
        (Step::Break, "the stream ended"),
        (Step::Refuse(Code::FailedPrecondition, "no workers for this platform"), "no workers"),
        (Step::Conclude(Code::Internal), "Internal"),
        (Step::Conclude(Code::DeadlineExceeded), "DeadlineExceeded"),
        (Step::FinishAndEvict, "4 times"),
    ] {
        fails(Setup::new("", vec![step; 20]).run(SMALL), expected);
    }
}

#[test]
fn a_hung_call_is_noticed() {
    for (method, size) in [
        ("GetCapabilities", SMALL),
        ("FindMissingBlobs", SMALL),
        ("BatchUpdateBlobs", SMALL),
        ("Write", LARGE),
        ("Execute", SMALL),
        ("BatchReadBlobs", SMALL),
        ("Read", LARGE),
    ] {
        let setup = Setup::new("timeout=0.2", []);
        setup.fake.state().hangs_in = Some(method);
        fails(setup.run(size), "timeout=");
    }
    fails(Setup::new("timeout=0.2", [Step::Freeze]).run(SMALL), "timeout=");
}

#[test]
fn actions_that_queue_behind_a_hung_upload_share_its_failure() {
    let setup = Setup::new("timeout=1.5", []);
    setup.fake.state().hangs_in = Some("Write");
    let action = setup.action(LARGE);
    in_parallel(6, |_| fails(setup.farm.run(&action), "too slow"));
    assert_eq!(setup.fake.count("Write"), 1);
}

#[test]
fn queues_and_actions_have_limits_of_their_own() {
    fails(Setup::new("queue-timeout=0.1", vec![Step::Stay(Queued); 2]).run(SMALL), "no worker took");
    // This farm starts the action without saying so.
    let script = [Step::Stay(Queued), Step::Stay(Executing)];
    fails(Setup::new("queue-timeout=0.1&action-timeout=0.2", script).run(SMALL), "ran for over 200ms");
}

#[test]
fn a_header_that_the_farm_echoes_is_not_shown() {
    let script = [Step::Refuse(Code::Unauthenticated, "a-horse\nhas expired")];
    let setup = Setup::new("header.authorization=Bearer%20a-horse", script);
    fails(setup.run(SMALL), "*** has expired; check the credentials");
}

#[test]
fn a_bad_action_is_explained() {
    let setup = Setup::new("", []);
    let refused = |size, change: &dyn Fn(&mut RemoteAction), expected| {
        let mut action = setup.action(size);
        change(&mut action);
        fails(setup.farm.run(&action), expected);
    };
    refused(1, &|action| action.arguments.clear(), "needs a program");
    refused(1, &|action| action.inputs[0].path = "/in".into(), "must be a relative path");
    refused(1, &|action| action.outputs[0] = "../out".into(), "must be a relative path");
    refused(1, &|action| action.inputs.push(setup.input("in", 2)), "clashes");
    refused(1, &|action| action.inputs.push(setup.input("in/below", 2)), "clashes");
    refused(1, &|action| action.inputs.insert(0, setup.input("in/below", 2)), "clashes");
    refused(1, &|action| action.outputs.push("never".into()), "no file 'never'");
    refused(SMALL, &|action| fs::remove_file(&action.inputs[0].source).unwrap(), "cannot read");
    refused(LARGE, &|action| fs::write(&action.inputs[0].source, "edited").unwrap(), "has changed");
    refused(3, &|action| fs::write(&action.inputs[0].source, "new").unwrap(), "InvalidArgument");
}
