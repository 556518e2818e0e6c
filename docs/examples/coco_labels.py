"""Label a dataset: a Camera gives each picture, and each box and its occlusion."""

import json
from pathlib import Path

import numpy as np
import pybullet as p
import pybullet_data
from PIL import Image

import sightbullet as sb

WIDTH, HEIGHT = 320, 240
KINDS = {"duck": "duck_vhacd.urdf", "mug": "objects/mug.urdf", "teddy": "teddy_vhacd.urdf"}

world, random = sb.World(p.connect(p.DIRECT)), np.random.default_rng(0)
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.loadURDF("plane.urdf")
category_of = {p.loadURDF(file): n for n, file in enumerate(KINDS.values(), 1) for _ in range(2)}
lens = p.computeProjectionMatrixFOV(50, WIDTH / HEIGHT, 0.05, 5)
camera = sb.Camera(world, sb.Frustum.from_projection(lens), WIDTH, HEIGHT)

folder, images, annotations = Path("dataset"), [], []
folder.mkdir(exist_ok=True)
for number in range(1, 6):
    for body in category_of:
        turn = p.getQuaternionFromEuler((0, 0, random.uniform(0, 6.28)))
        p.resetBasePositionAndOrientation(body, (*random.uniform(-0.2, 0.2, 2), 0.05), turn)
    image = camera.capture(sb.Pose.look_at((0.6, random.uniform(-0.3, 0.3), 0.3), (0, 0, 0.05)))
    Image.fromarray(image.rgb).save(folder / f"{number}.png")
    images.append({"id": number, "file_name": f"{number}.png", "width": WIDTH, "height": HEIGHT})
    for found in map(image.detect, category_of):
        if found.box:
            left, top, right, bottom = found.box
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": category_of[found.target],
                    "bbox": [left, top, right - left, bottom - top],
                    "area": found.pixels,
                    "iscrowd": 0,
                    "occlusion": round(found.occlusion, 3),
                }
            )
categories = [{"id": n, "name": name} for n, name in enumerate(KINDS, 1)]
info = {"description": "Stock objects on a floor"}
labels = {"info": info, "images": images, "annotations": annotations, "categories": categories}
(folder / "labels.json").write_text(json.dumps(labels, indent=1))
print(f"{len(annotations)} boxes in {len(images)} images, in {folder}")
