from tests.contract.base import ContractTest, reach, wait_for


class ImageTest(ContractTest):
    def test_a_public_image_is_found_by_its_exact_name(self):
        [image] = self.sdk.image.images(name="cirros")
        self.assertEqual("active", self.sdk.image.get_image(image.id).status)
        self.assertEqual([], list(self.sdk.image.images(name="cirr")))

    def test_a_colon_in_a_name_filter_needs_an_operator(self):
        self.assertEqual(400, self.sdk.image.get("/images?name=a:b").status_code)
        self.assertEqual([], self.sdk.image.get("/images?name=eq:a:b").json()["images"])

    def test_a_servers_image_carries_its_metadata_as_properties(self):
        server, glance = self.boot(), self.sdk.image
        reach(server, "ACTIVE", via="BUILD")
        image_id = self.nova.servers.create_image(server, self.name, {"made:by": self.name})
        self.addCleanup(glance.delete_image, image_id)

        def marked():
            found = glance.get("/images", params={"made:by": self.name}).json()["images"]
            return [image["id"] for image in found]

        self.assertEqual([image_id], marked())
        wait_for(lambda: glance.get_image(image_id).status == "active")
        headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
        for status in (200, 409):
            change = [{"op": "remove", "path": "/made:by"}]
            reply = glance.patch(f"/images/{image_id}", json=change, headers=headers)
            self.assertEqual(status, reply.status_code)
        self.assertEqual([], marked())
