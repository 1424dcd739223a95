"""What must hold for the scenarios of detours.c, on this host and in guests."""

from stacks import MAIN, chain


class DetourChecks:
    """For a class that gives the `stacks_of` a scenario."""

    def check(self, scenario, rest):
        self.assert_chains(self.stacks_of(scenario), chain(MAIN, scenario, rest))

    def test_cfa_in_a_register_that_the_callee_leaves_alone(self):
        self.check("inheriting", "cfa_in_scratch keeps_scratch")

    def test_switch_of_stacks_under_the_signal_flag(self):
        self.check("hopping", "hop on_other_stack spin")

    def test_return_probes_hide_no_caller(self):
        self.check("probing", "probed_outer probed_inner spin")

    def test_forged_return_address_is_a_fibers_root(self):
        self.assert_chains(self.stacks_of("forging").through("spin"),
                           chain("start_fiber on_other_stack spin"))
