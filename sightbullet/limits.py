"""The limits on the size of what users pass in. Input past a limit raises an error at once."""

# The largest coordinate or length, in metres. Beyond it, squared lengths lose the millimetre
# precision that sight needs.
MAX_DISTANCE = 1e9

# Sensors
MAX_SAMPLES = 1024  # rays that a `Sight` aims at each target
MAX_FAN_RAYS = 100_000  # rays in one call of `Sight.fan`
MAX_RAYS = 4_000_000  # rays in one lidar sweep, or in one ray cast on a `Snapshot`
MAX_SURFACE_POINTS = 4_000_000  # points sampled from surfaces in one call on a `Snapshot`
MAX_EYE_POINT_PAIRS = 1_000_000_000  # (eye, point) pairs in one call of `Sight.sees`
# The most targets, and also the most rays, that one reinforcement learning observation describes.
MAX_OBSERVATION_LENGTH = 10_000
MAX_PIXELS = 4096 * 4096  # pixels in one camera image

# Maps and planning
MAX_COVERAGE_CELLS = 4_000_000  # cells in the grid of `map_coverage`
MAX_FREE_SPACE_CELLS = 20_000_000  # cells in the grid of a `FreeSpace`
MIN_MAP_CELL = 0.001  # metres: the finest resolution of a `FreeSpace`
MAX_MAP_YAML_BYTES = 100_000  # the size of the YAML file of a ROS map
MAX_FOOTPRINT_CORNERS = 1000  # corners of a robot's footprint
MAX_HYBRID_SEARCH_NODES = 200_000  # nodes in one Hybrid A* search for the path of a car-like robot
MAX_DETOUR_NODES = 15_000  # nodes in such a search for a way round stopped people or robots
MAX_DETOUR_CELLS = 1_000_000  # cells that a search may expand to get round stopped people or robots

# Mesh and texture files
MAX_MESH_BYTES = 500_000_000  # the size of one mesh file
MAX_MESH_TRIANGLES = 5_000_000  # triangles in one mesh or heightfield
MAX_CONCAVE_POLYGON_CORNERS = 5000  # corners of one concave face in a mesh file
MAX_MESH_INSTANCES = 200_000  # nodes plus their child elements, in a COLLADA file's scene graph
MAX_TEXTURE_BYTES = 300_000_000  # the size of one texture file
MAX_TEXTURE_PIXELS = 8192 * 8192  # pixels in one texture or terrain image
MAX_CACHED_TRIANGLES = 5_000_000  # triangles in the mesh cache; beyond this, old meshes are dropped
# The total size of the mesh files whose parsed triangles the patch keeps for bodies yet to come.
MAX_CACHED_MESH_FILE_BYTES = 100_000_000

# Chains and creatures
MAX_CHAIN_LINKS = 1000  # links in one `Chain`
# The fewest and the most links in a `DynamicBody`. PyBullet allows at most 121 hinges in a body,
# and a few more joints are needed to move the head and to attach the eyes.
DYNAMIC_LINK_RANGE = (1, 100)
CRAWLING_LINK_RANGE = (6, 30)  # the fewest and the most links in a `CrawlingBody`
MAX_TIME_STEP = 60  # the longest `dt`, in seconds, for one update of a `Creature`

# Scene files
MAX_SCENE_BYTES = 1_000_000  # the size of a scene file, and also the number of values in a scene
MAX_SCENE_DEPTH = 16  # levels of nested tables and lists in a scene
MAX_OBSTACLES = 5000  # obstacles in one scene
MAX_CREATURES = 500  # creatures in one scene
MAX_PREY = 2000  # prey in one scene

MAX_SEED = 2**64  # the largest seed for a random number generator
