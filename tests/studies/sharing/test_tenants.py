import pytest

from gpmbench.core.errors import WrongAnswer
from gpmbench.harness.modes import MODES
from gpmbench.machine.scratch import scratch
from gpmbench.studies.sharing.programs import OWN, set_up
from support.cases import SIZES

pytestmark = pytest.mark.slow

NAMES = [name for name, kind in OWN.items() if not kind.persists]
NAMES += [f"{program}:{mode}" for program in ("checkpoint", "db_update") for mode in MODES]
# The DNN is a tenant as the other checkpointing workloads are, and slow to emulate.
NAMES += [f"{name}:{mode}" for name in SIZES if name != "dnn" for mode in ("gpm", "cap-tuned")]


@pytest.mark.parametrize("name", dict.fromkeys(NAMES))
def test_rounds_leave_the_right_answer_and_no_rounds_do_not(rig, lab, name):
    if rig.device.emulated and name in OWN and OWN[name].gpu_only:
        pytest.skip(OWN[name].gpu_only)
    with scratch(lab.pool) as space:
        tenant = set_up(lab.recipe(rig, name), space)
        for rounds in (1, 2):
            for _ in range(rounds):
                tenant.work()
            tenant.check()
            tenant.spoil()
        with pytest.raises(WrongAnswer):
            tenant.check()


def test_repeated_transactions_must_reach_the_pool(rig, lab):
    with scratch(lab.pool) as space:
        tenant = set_up(lab.recipe(rig, "db_update:gpm"), space)
        tenant.work()
        tenant.work()
        tenant.store.region.data[5] ^= 1
        with pytest.raises(WrongAnswer, match="digest of the saved"):
            tenant.check()


def test_one_wrong_element_of_a_product_is_found(rig, lab):
    tenant = set_up(lab.recipe(rig, "sgemm"), lab.pool)
    tenant.work()
    product = tenant.output.get()
    product[77, 101] += 1
    tenant.output.set(product)
    with pytest.raises(WrongAnswer, match="1 of 128"):
        tenant.check()
