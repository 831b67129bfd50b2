from tests.integration.cli.base import CommandTest
from tests.unit.engine.test_namesakes import NODE, fleet

APPLY = "apply s -t t.yaml --simulate --state-dir"


class LostFolderTest(CommandTest):
    def objects(self, folder):
        listed = self.heatlite(f"resources s -f json --state-dir {folder}").json
        kinds = ("OS::Nova::Server", "OS::Cinder::Volume")
        return {r["path"]: r["physical_resource_id"] for r in listed if r["resource_type"] in kinds}

    def test_a_fleet_is_taken_over_by_the_moves_offered_and_no_server_is_replaced(self):
        self.template(NODE["resources"], "node.yaml")
        self.template(fleet(3)["resources"])
        self.heatlite(f"{APPLY} lost")
        before = self.objects("lost")
        # Only the cloud goes along: neither the store nor its key.
        (self.folder / "new").mkdir()
        for file in self.folder.glob("lost/simulator.db*"):
            file.rename(self.folder / "new" / file.name)

        refusal = self.heatlite(f"{APPLY} new --yes", status=2).stderr
        self.assertEqual([], self.heatlite("list -f json --state-dir new").json)
        offered = [line for line in refusal.splitlines() if line.startswith(" ")]
        self.write("moves.yaml", "\n".join(offered))
        self.heatlite(f"{APPLY} new --moves moves.yaml")
        self.assertEqual((6, before), (len(before), self.objects("new")))
        self.heatlite("plan s -t t.yaml --simulate --state-dir new --exit-code")
        self.heatlite("drift s --simulate --state-dir new --exit-code")

        self.heatlite("delete s --yes --simulate --state-dir new")
        # Anything left would still bear the name.
        self.heatlite("plan s -t t.yaml --simulate --state-dir new")
