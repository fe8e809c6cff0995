import ArchiveStoreTesting
import Base64Layer
import OneFileBackend

StoreConformance.serve([.oneFile, .base64])
