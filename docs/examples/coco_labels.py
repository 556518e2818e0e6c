"""Render a small dataset, and label each object's bounding box and occlusion in COCO format."""

import json
from pathlib import Path

import numpy as np
import pybullet as p
import pybullet_data
from PIL import Image

import sightbullet as sb

WIDTH, HEIGHT = 320, 240
URDF_FILES = {"duck": "duck_vhacd.urdf", "mug": "objects/mug.urdf", "teddy": "teddy_vhacd.urdf"}

world = sb.World(p.connect(p.DIRECT))
random = np.random.default_rng(0)
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.loadURDF("plane.urdf")
category_of = {}  # maps each body id to its COCO category id
for category, file in enumerate(URDF_FILES.values(), 1):
    for _ in range(2):
        category_of[p.loadURDF(file)] = category
projection = p.computeProjectionMatrixFOV(50, WIDTH / HEIGHT, 0.05, 5)
camera = sb.Camera(world, sb.Frustum.from_projection(projection), WIDTH, HEIGHT)

folder = Path("dataset")
folder.mkdir(exist_ok=True)
images = []
annotations = []
for number in range(1, 6):
    for body in category_of:
        orientation = p.getQuaternionFromEuler((0, 0, random.uniform(0, 6.28)))
        x, y = random.uniform(-0.2, 0.2, 2)
        p.resetBasePositionAndOrientation(body, (x, y, 0.05), orientation)
    image = camera.capture(sb.Pose.look_at((0.6, random.uniform(-0.3, 0.3), 0.3), (0, 0, 0.05)))
    Image.fromarray(image.rgb).save(folder / f"{number}.png")
    images.append({"id": number, "file_name": f"{number}.png", "width": WIDTH, "height": HEIGHT})
    for detection in map(image.detect, category_of):
        if detection.box:  # the box is None if no pixel shows the object
            left, top, right, bottom = detection.box
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": category_of[detection.target],
                    "bbox": [left, top, right - left, bottom - top],
                    "area": detection.pixels,
                    "iscrowd": 0,
                    "occlusion": round(detection.occlusion, 3),
                }
            )
categories = [{"id": category, "name": name} for category, name in enumerate(URDF_FILES, 1)]
info = {"description": "Stock objects on a floor"}
labels = {"info": info, "images": images, "annotations": annotations, "categories": categories}
(folder / "labels.json").write_text(json.dumps(labels, indent=1))
print(f"{len(annotations)} boxes in {len(images)} images, in {folder}")
