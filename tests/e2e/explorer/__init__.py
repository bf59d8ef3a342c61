"""The page at `/`, in headless Chromium. A package, so that its tests share one browser and their servers."""
