import TestSupport

StoreConformance.serve(.withPlugins)
