"""The Perl image runs the sample Job of the Kubernetes and OpenShift guides."""

from harness import ROOT, RunnerTest, produce

DIGITS = (ROOT / "guest-examples/pi/pi-2000.txt").read_text()


class Perl(RunnerTest):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.add_image("perl", produce("perl/build.sh"))

    def test_the_sample_as_a_manifest(self) -> None:
        self.assertEqual(self.runner("apply", "--replace", str(ROOT / "images/perl/job.yaml")).stdout, DIGITS)

    def test_the_sample_as_a_command(self) -> None:
        command = ["perl", "-Mbignum=bpi", "-wle", "print bpi(2000)"]
        done = self.run_job("perl", "--replicas=1", "--restart=OnFailure", "--command", "--", *command)
        self.assertEqual(done.stdout, DIGITS)

    def test_an_exit_loses_no_output(self) -> None:
        done = self.run_job("perl", "--", "-e", 'END { print "b" } print "a"; exit 0')
        self.assertEqual(done.stdout, "ab")
